"""Tools, and answers written by the test instead of a model."""

import ast

from needle_core.gates.review import review
from needle_core.models.families import NEEDLE3
from needle_core.models.model import Model
from needle_core.tools.definitions import as_tools
from needle_core.types.answer import Answer, Choice
from needle_core.types.conversation import Call, Conversation, Turn
from needle_core.types.values import leaves

SYSTEM = "date: 2026-10-12 Mon"
TEXT, WHOLE, NUMBER, FLAG = ({"type": kind} for kind in ("string", "integer", "number", "boolean"))
DATE = {"type": "string", "format": "date"}
TIME = {"type": "string", "description": "HH:MM, 24-hour"}


def schema(name, description, /, **arguments):
    """An argument whose name ends in "_" is optional."""
    properties = {key.rstrip("_"): value for key, value in arguments.items()}
    required = [key for key in arguments if not key.endswith("_")]
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "parameters": parameters}


def one_of(*options):
    return {"type": "string", "enum": list(options)}


ACCOUNT = one_of("checking", "savings")
TOOLS = as_tools(
    [
        schema(
            "set_lights", "Turn lights on or off", room=TEXT, on=FLAG, level_=WHOLE | {"minimum": 0, "maximum": 100}
        ),
        schema("set_thermostat", "Set the temperature", degrees=NUMBER | {"minimum": 10, "maximum": 30}, zone_=TEXT),
        schema("set_fan", "Set the fan's speed", speed=one_of("low", "medium", "high")),
        schema("vacuum", "Clean a room", room=one_of("kitchen", "living_room", "study")),
        schema("lock_door", "Lock a door", door=TEXT),
        schema("unlock_door", "Unlock a door", door=TEXT),
        schema("get_lock_status", "Tell whether a door is locked", door=TEXT),
        schema("set_timer", "Start a countdown", minutes=WHOLE, label_=TEXT),
        schema("set_alarm", "Set an alarm clock", time=TIME),
        schema(
            "get_weather",
            "Get the forecast",
            city=TEXT,
            day_=DATE,
            unit_=one_of("celsius", "fahrenheit") | {"default": "celsius"},
        ),
        schema("create_event", "Add to the calendar", title=TEXT, start={"type": "string", "format": "date-time"}),
        schema("cancel_order", "Cancel an order", order_id=TEXT, notify_=FLAG),
        schema("track_order", "Find where an order is", order_id=TEXT),
        schema("pay", "Pay someone", payee=TEXT, amount=NUMBER, currency_=one_of("USD", "EUR", "GBP")),
        schema("transfer", "Move money between accounts", from_account=ACCOUNT, to_account=ACCOUNT, amount=NUMBER),
        schema("book_table", "Reserve a table", adults=WHOLE, children_=WHOLE),
        schema("search", "Search the web", query=TEXT),
        schema("send_message", "Send a text", recipient=TEXT, body=TEXT),
        schema("send_email", "Send an email", to=TEXT, subject_=TEXT),
        schema("add_items", "Add to the shopping list", items={"type": "array", "items": TEXT}),
        schema("find_contact", "Look up a contact", name=TEXT),
        schema("set_price_alert", "Alert when a price crosses a level", symbol=TEXT, price=NUMBER),
        schema("pause_music", "Pause playback"),
        schema("roll_die", "Roll a die"),
        schema("Invoice", "An invoice's fields", vendor=TEXT, total=NUMBER, issue_date_=DATE, due_date_=DATE),
    ]
)


def calls(text):
    """Read `name(key=value); ...`."""
    nodes = [statement.value for statement in ast.parse(text).body]
    return [Call(node.func.id, {each.arg: ast.literal_eval(each.value) for each in node.keywords}) for node in nodes]


def turn(query, made="", *results):
    return Turn(query, tuple(calls(made)), results)


def propose(request, answer, *, history=(), system=SYSTEM, tools=TOOLS, family=NEEDLE3, extracting=False, **fields):
    """Review the calls of a model that is sure of every value."""
    made = calls(answer)
    paths = [(index, path) for index, call in enumerate(made) for path, _ in leaves(call.arguments)]
    sure = {"confidence": 0.95, "choices": tuple(Choice("", 0.99, "value", *place) for place in paths)}
    answer = Answer(tuple(made), **{"ended": "calls" if made else "empty", **sure, **fields})
    model = Model("scripted", "digest", family, None, None)
    return review(answer, Conversation(request, tuple(history), system), tools, model, extracting=extracting)


def kinds(proposal):
    return {finding.kind for finding in proposal.findings}
