"""Typed values from text. Each is checked against the text, and a missing one raises instead of being invented."""

from datetime import date

from pydantic import BaseModel, Field

from needle_adapters import ExtractionError
from needle_adapters.langchain import ChatNeedle


class Invoice(BaseModel):
    """The fields of an invoice."""

    vendor: str = Field(description="The company that sent the invoice")
    total: float = Field(description="The amount to pay")
    due_date: date = Field(description="When payment is due")


extractor = ChatNeedle().with_structured_output(Invoice)

for text in ["Invoice from Acme Corp: total $1,200.00, due October 30, 2027.", "Thanks for the lovely lunch."]:
    try:
        print(repr(extractor.invoke(text)))
    except ExtractionError as error:
        print(error)
