"""Lists and tables, in the forms that people paste."""

from random import Random

from benchmarks.documents.parts import GOODS, ROLES, Document, list_of, person, price, schema

_ROWS = {  # With the header that may go above them.
    "{name} {price:.2f}": "Item Price",
    "{name}: ${price:.2f}": "Today's prices:",
    "- {name} - ${price:.2f}": "Order:",
    "{index}. {name} £{price:.2f}": "Goods",
    "{name:.<30} {price:.2f}": "MENU",
    "{name:30}{price:>8.2f}": "Product                          Price",
    "{name}\t{price:g}": "Description\tCost",
    "{name},{price:.2f}": "name,price",
    "| {name} | {price:.2f} |": "| Item | Price |\n|---|--:|",
    "{name}, {price:.2f}": "Shopping",
    "{name} {price:g}": "",
}


def price_list(random: Random, length: int | None = None) -> Document:
    count = length or random.choice([1, 2, 3, 5, 10, 20, 40])
    items = [{"name": random.choice(GOODS), "price": price(random)} for _ in range(count)]
    form, header = random.choice(list(_ROWS.items()))
    lines = [header] * random.randrange(2) + [form.format(index=at, **item) for at, item in enumerate(items, 1)]
    lines += [f"Total {sum(item['price'] for item in items):.2f}"] * (random.random() < 0.3)
    text = random.choice(["\n", "\n", "\r\n", "\n\n"]).join(lines)
    return text, schema("Order", items=list_of(name="string", price="number")), {"items": items}


def staff_table(random: Random) -> Document:
    count = random.randint(2, 12)
    staff = [
        {"name": person(random), "role": random.choice(ROLES), "age": random.randint(20, 66)} for _ in range(count)
    ]
    order, mark = random.sample(["name", "role", "age"], 3), random.choice([" | ", "\t", ",", "; ", ", ", "   "])
    rows = [mark.join(str(member[key]) for key in order) for member in staff]
    text = random.choice(
        [
            "\n".join([mark.join(map(str.title, order)), *rows]),
            "\n".join(["Our team, as of this spring:", "", mark.join(map(str.upper, order)), *rows]),
            "\n".join(rows),
            "\n".join("- {name} is {age} and works as {role}".format(**member) for member in staff),
            "\n\n".join("Name: {name}\nAge: {age}\nRole: {role}".format(**member) for member in staff),
        ]
    )
    return text, schema("Team", members=list_of(name="string", role="string", age="integer")), {"members": staff}
