"""Requests and tools as real catalogues have them: right calls pass, and their near misses do not."""

import pytest

from needle_core.gates.meanings import meaning
from needle_core.tools.definitions import as_tool, as_tools
from needle_core.tools.descriptions import with_listed_options
from tests.gates.scripted import DATE, SYSTEM, TEXT, WHOLE, calls, kinds, one_of, propose, schema, turn

MOMENT = {"type": "string", "format": "date-time"}
TEXTS = {"type": "array", "items": TEXT}
TOOLS = as_tools(
    [
        schema("navigate", "Navigate to a URL", url=TEXT),
        schema("resize", "Resize the window", width=WHOLE, height=WHOLE),
        schema("fork_repo", "Fork a repository", owner=TEXT, repo=TEXT),
        schema("run_script", "Run a script", source=TEXT),
        schema("run_shell", "Run a shell command", line=TEXT),
        schema("write_query", "Execute an SQL statement", query=TEXT),
        schema("create_event", "Add to the calendar", title=TEXT, start=MOMENT, end=MOMENT),
        schema("add_card", "Add a card", title=TEXT, description_=TEXT, due_=DATE),
        schema("start_timer", "Start a timer", duration=TEXT | {"description": "As HH:MM:SS"}),
        schema("ring_at", "Ring at a time of day", time=TEXT | {"description": "As HH:MM:SS"}),
        schema("get_logs", "Get a service's logs", service=TEXT, since_=TEXT),
        schema("find_files", "Find files", pattern=TEXT),
        schema("read_file", "Read a file", path=TEXT | {"description": "An absolute path"}),
        schema("list_folder", "List a folder", dir_path=TEXT),
        schema("delete_file", "Delete a file", file_path=TEXT),
        schema("list_issues", "Issues of the project, newest first"),
        schema("close_issue", "Close an issue", number=WHOLE),
        schema(
            "get_time", "Get the time", zone=TEXT | {"description": "IANA name. Use 'Europe/Oslo' if none is given"}
        ),
        schema("get_base", "Get a base", base_id=TEXT),
        schema("list_tables", "List the tables"),
        schema("list_rows", "List a table's rows", table_id=TEXT),
        schema("delete_row", "Delete a row", table_id=TEXT, row_id=TEXT),
        schema("todo", "Manage the tasks", action=one_of("add", "list", "clear")),
        schema("send_email", "Send an email", to=TEXTS, body=TEXT),
        schema("invite", "Invite people", attendees=TEXTS | {"description": "A list of email addresses"}),
    ]
)
ISSUES = [turn("list the issues", "list_issues()", "#12 Login hangs\n#40 Export is slow")]
DOWNLOADS = [turn("what's in downloads?", "list_folder(dir_path='downloads')", "ticket.pdf\nsetup.exe")]
DEALS = [turn("list Deals", "list_rows(table_id='Deals')", [{"id": "r1", "name": "Test deal"}, {"id": "r2"}])]
CONTACTS = "Contacts:\n- Payroll: pay@example.com\n- Ann Lee: ann@example.com"
TABLES = "Tables:\n- To Do: 71\n- Archive: 72\n- Help (old): 73"
PAGES = [
    turn("search", "", [{"id": key, "title": [{"text": title}]} for key, title in (("t1", "FAQ"), ("t2", "Roadmap"))])
]
DENTIST = "create_event(title='Dentist', start='2026-10-13T09:30:00', end='2026-10-13T{}:00')"


def reviewed(request, answer, context=""):
    where = {"history": context} if isinstance(context, list) else {"system": f"{SYSTEM}; {context}"}
    return propose(request, answer, tools=tuple(map(with_listed_options, TOOLS)), **where)


@pytest.mark.parametrize(
    ("request_", "answer", "context"),
    [
        ("go to https://example.com/a", "navigate(url='https://example.com/a')", ""),
        ("resize to 375x812", "resize(width=375, height=812)", ""),
        ("fork https://forge.example.com/acme/anvil", "fork_repo(owner='acme', repo='anvil')", ""),
        ("run this:\n```js\nalert(1)\n```", "run_script(source='alert(1)')", ""),
        ("run the command ls -la", "run_shell(line='ls -la')", ""),
        ("UPDATE tasks SET done = 1", "write_query(query='UPDATE tasks SET done = 1')", ""),
        ("add Dentist tomorrow at 9:30am for 45 minutes", DENTIST.format("10:15"), ""),
        ("add Dentist on 2026-10-13 9:30am-10:15am", DENTIST.format("10:15"), ""),
        ("api logs for the past 90 minutes", "get_logs(service='api', since='1h30m')", ""),
        ("find all the PDFs", "find_files(pattern='*.pdf')", ""),
        ("open /etc/hosts", "read_file(path='/etc/hosts')", ""),
        ("show me what /etc/motd says", "read_file(path='/etc/motd')", ""),
        ("which tasks are on the list?", "todo(action='list')", ""),
        ("close the export one", "close_issue(number=40)", ISSUES),
        ("list the rows in To Do", "list_rows(table_id='71')", TABLES),
        ("list the rows in Archive", "list_rows(table_id='72')", TABLES),
        ("list the rows of the roadmap", "list_rows(table_id='t2')", PAGES),
        ("delete the exe", "delete_file(file_path='downloads/setup.exe')", DOWNLOADS),
        ("delete the test deal", "delete_row(table_id='Deals', row_id='r1')", DEALS),
    ],
)
def test_a_right_call_passes_unchanged(request_, answer, context):
    proposal = reviewed(request_, answer, context)
    assert (proposal.calls, proposal.findings) == (calls(answer), [])


@pytest.mark.parametrize(
    ("request_", "answer", "context", "right"),
    [
        ("go to https://a.org now", "navigate(url='https://a.org now')", "", "navigate(url='https://a.org')"),
        ("add Dentist tomorrow at 9:30am for 45 minutes", DENTIST.format("09:30"), "", DENTIST.format("10:15")),
        ("add Dentist tomorrow 9:30-11am", DENTIST.format("10:30"), "", DENTIST.format("11:00")),
        ("what time is it in Seoul?", "get_time(zone='Asia/Korea')", "", "get_time(zone='Asia/Seoul')"),
        ("what time is it?", "get_time(zone=None)", "", "get_time(zone='Europe/Oslo')"),
        ("get base appK3vN8qLw2Zt7", "get_base(base_id='AppK3vN8qLw2Zt7')", "", "get_base(base_id='appK3vN8qLw2Zt7')"),
        ("timer for 10 minutes", "start_timer(duration='10 minutes')", "", "start_timer(duration='00:10:00')"),
        ("timer for 1 hour 5 minutes", "start_timer(duration=None)", "", "start_timer(duration='01:05:00')"),
        ("read src/a.py", "read_file(path='src/a.py')", "Work in /srv/app.", "read_file(path='/srv/app/src/a.py')"),
        ("read a.py", "read_file(path='a.py')", r"Work in C:\app", r"read_file(path='C:\\app\\a.py')"),
        (
            "get the base",
            "get_base(base_id='app3vN8qLw2Z7')",
            "Base app3vN8qLw2Zt7",
            "get_base(base_id='app3vN8qLw2Zt7')",
        ),
        (
            "email Payroll: hello",
            "send_email(to=['Payroll'], body='hello')",
            CONTACTS,
            "send_email(to=['pay@example.com'], body='hello')",
        ),
    ],
)
def test_a_value_is_put_into_the_form_that_its_argument_wants(request_, answer, context, right):
    proposal = reviewed(request_, answer, context)
    assert (proposal.calls, proposal.findings) == (calls(right), [])


@pytest.mark.parametrize(
    ("request_", "answer", "context"),
    [
        ("add Dentist tomorrow at 9:30am", DENTIST.format("10:30"), ""),
        ("message the issues to Bo", "list_issues()", ""),
        ("api logs for the past 90 minutes", "get_logs(service='api', since='90s')", ""),
        ("ring in 10 minutes", "ring_at(time='10 minutes past')", ""),
        ("fork https://forge.example.com/acme/anvil/tree/dev2", "fork_repo(owner='acme', repo='anvil')", ""),
        ("he typed the command ls -la", "run_shell(line='ls -la')", ""),
        ("which tasks did you clear?", "todo(action='clear')", ""),
        ("close the export one", "close_issue(number=12)", ISSUES),
        ("delete all of them", "delete_file(file_path='downloads/setup.exe')", DOWNLOADS),
        ("get base 9f2c-41ab-77d0-e5", "get_base(base_id='9f2c-41ba')", ""),
        ("get base k1a2b3c4", "get_base(base_id='k1a2d3c4')", ""),
        ("get the Archive base", "get_base(base_id='72')", TABLES),
        ("invite Bo", "invite(attendees=['Bo'])", ""),
        ("get the base", "get_base(base_id='app3vN8qLw2Zt9')", "Use app3vN8qLw2Zt7 or app3vN8qLw2Zt8"),
    ],
)
def test_a_near_miss_has_a_finding(request_, answer, context):
    assert kinds(reviewed(request_, answer, context))


@pytest.mark.parametrize(("path", "system"), [("a.py", "Use /srv/app or /srv/lib."), ("../a.py", "Work in /srv/app.")])
def test_a_path_is_left_alone_unless_it_plainly_lies_in_the_one_folder(path, system):
    assert not reviewed(f"read {path}", f"read_file(path='{path}')", system).repairs


def test_a_day_inside_a_text_fills_no_other_argument():
    assert not reviewed(
        "add a card Renew: ends on May 3", "add_card(title='Renew', description='ends on May 3')"
    ).repairs


@pytest.mark.parametrize(
    ("name", "description", "looks_up"),
    [
        ("searchPosts", "Full-text search over a team's posts", True),
        ("desk_list_processes", "Running processes with their load", True),
        ("card_list", "Cards on a board", True),
        ("archive_list", "Send a list to the archive", False),
        ("cell_edit", "Source of a notebook's cell", False),
        ("list_add_item", "Item to put on a list", False),
        ("find_and_replace", "Text in a document", False),
        ("get_invoice", "Sends the invoice to the customer", False),
        ("read_log", "Deletes entries once they are read", False),
    ],
)
def test_a_name_makes_a_look_up_unless_a_verb_says_otherwise(name, description, looks_up):
    assert meaning(as_tool(schema(name, description))).looks_up == looks_up
