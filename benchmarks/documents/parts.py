"""What the generated documents are made of. All names are invented."""

from random import Random
from typing import Any

# A text, the schema to read from it, and the right values.
Document = tuple[str, dict[str, Any], dict[str, Any]]

GOODS = [
    *("Bananas", "Sourdough", "Stapler", "Espresso", "Notebook", "Batteries", "Shampoo", "Lemons", "Padlock"),
    *("Oat milk", "Cola 330ml", "A4 paper", "Fish and chips", "USB-C cable", "Bag of rice", "Green tea", "Wood glue"),
    *("Total care toothpaste", "Birthday card", "Masking tape", "Chicken soup", "Olive oil", "Light bulb"),
]
STREETS = ["401 Bay St", "12 Harbour Road", "No. 53, Orchid Lane 4/7", "Unit 2, 88 Mill Way", "9150 Canyon Blvd"]
TOWNS = ["Springfield, IL 62704", "Leeds LS1 4AP", "81100 Port Ellis", "Dunmore, 2040"]
ROLES = ["Head of Sales", "Senior Engineer", "Office Manager", "Data Analyst", "Chief Financial Officer", "Designer"]
_FIRST = ["Anna", "Tom", "Priya", "Luis", "Mei", "Omar", "Greta", "Kofi", "Ines", "Jack", "Yuki", "Noor"]
_LAST = ["Okafor", "Lindqvist", "Marsh", "Tanaka", "Duarte", "Haddad", "Novak", "Reyes", "Whitlock", "Chen"]
_BRANDS = ["Alder", "Brightwell", "Corvid", "Dunlin", "Eastgate", "Fenwick", "Garnet", "Halcyon", "Ironbark", "Juniper"]
_TRADES = ["Hardware", "Foods", "Trading", "Stationery", "Logistics", "Pharmacy", "Bakery", "Systems"]


def person(random: Random) -> str:
    return f"{random.choice(_FIRST)} {random.choice(_LAST)}"


def firms(random: Random, count: int) -> list[str]:
    forms = ["", "", " Ltd", " Inc", " LLC", " GmbH", " Pty Ltd", " Sdn Bhd"]
    return [f"{brand} {random.choice(_TRADES)}{random.choice(forms)}" for brand in random.sample(_BRANDS, count)]


def price(random: Random, highest: int = 40) -> float:
    return random.randrange(45, 100 * highest) / 100


def record(**fields: Any) -> dict[str, Any]:
    """An object's schema. A field is a type's name or a schema, and all are required."""
    properties = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in fields.items()}
    return {"type": "object", "properties": properties, "required": list(fields)}


def schema(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"name": name, "parameters": record(**fields)}


def list_of(**fields: Any) -> dict[str, Any]:
    return {"type": "array", "items": record(**fields)}
