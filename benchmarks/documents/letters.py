"""Documents in prose, where the model does most of the reading."""

from random import Random

from benchmarks.documents.parts import ROLES, STREETS, Document, firms, person, schema

_CLAUSES = [
    "Either party may end this Agreement on 30 days' written notice.",
    "The Supplier shall perform the services with reasonable skill and care.",
    "Each party shall keep the other's information confidential for 5 years.",
    "Late payments bear interest at 4% a year.",
    "The Supplier shall hold insurance of at least $1,000,000.",
    "No variation is effective unless it is in writing and signed by both parties.",
    "Notices must be sent to the addresses above, as set out in clause 9.1.",
]
_FEES = [
    "The Customer shall pay a total fee of ${:,}.",
    "The total is ${:,}, payable in 3 instalments.",
    "The total contract value shall be USD {:,}.",
]
_OPINIONS = {
    "positive": [
        "Works exactly as promised and looks great.",
        "I could not be happier with it.",
        "Five minutes to set up and it has been flawless since.",
        "Superb service, lovely staff.",
        "Worth every penny.",
    ],
    "negative": [
        "It stopped working after two days.",
        "Cheap plastic, and the seller ignored my messages.",
        "I want my money back.",
        "We waited an hour for cold food.",
        "Never again.",
    ],
}


def signature(random: Random) -> Document:
    name, title, (company,) = person(random), random.choice(ROLES), firms(random, 1)
    email = f"{name.lower().replace(' ', '.')}@{company.split()[0].lower()}.example"
    phone = random.choice(["+1 415 555 0199", "(212) 555-0147", "020 7946 0958"])
    block = random.choice(
        [
            f"{name}\n{title}\n{company}\nTel: {phone}\nEmail: {email}",
            f"{name} | {title} | {company}\n{email} | {phone}",
            f"{name}\n{title}, {company}\n{random.choice(STREETS)}\nM: {phone}  F: 555-0100\n{email}",
            f"--\n{name}, {title}\n{company}\n{phone}\n{email}",
        ]
    )
    greeted = person(random).split()[0]
    body = random.choice(["", f"Hi {greeted},\n\nThe draft is attached. Let me know by Friday.\n\nBest regards,\n"])
    values = {"name": name, "title": title, "company": company, "phone": phone, "email": email}
    return body + block, schema("Contact", **dict.fromkeys(values, "string")), values


def contract(random: Random) -> Document:
    (supplier, customer), total = firms(random, 2), 500 * random.randint(3, 200)
    clauses = [
        *random.sample(_CLAUSES, random.randint(1, 7)) * random.choice([1, 3]),
        random.choice(_FEES).format(total),
    ]
    random.shuffle(clauses)
    opening = random.choice(
        [
            f'This Agreement is made between {supplier} (the "Supplier") and {customer} (the "Customer").',
            f'SERVICES AGREEMENT\nBetween {customer} ("Customer") and {supplier} ("Supplier").',
        ]
    )
    numbered = (f"{index // 2 + 1}.{index % 2 + 1} {clause}" for index, clause in enumerate(clauses))
    tool = schema("Contract", supplier="string", customer="string", total="number")
    text = random.choice(["\n", " "]).join([opening, *numbered])
    return text, tool, {"supplier": supplier, "customer": customer, "total": total}


def review(random: Random) -> Document:
    sentiment = random.choice(list(_OPINIONS))
    text = " ".join(random.sample(_OPINIONS[sentiment], random.randint(1, 3)))
    sentiments, languages = {"enum": ["positive", "neutral", "negative"]}, {"enum": ["english", "spanish", "french"]}
    tool = schema("Review", sentiment=sentiments, language=languages)
    return text, tool, {"sentiment": sentiment, "language": "english"}
