"""What a model is taught, it may do."""

import pytest

from needle_core.gates.confidence import save_calibration
from needle_core.gates.review import review
from needle_core.gates.taught import learn
from needle_core.models.families import LLAMA
from needle_core.models.model import Identity
from needle_core.tools.definitions import as_tools
from needle_core.types.answer import Answer
from needle_core.types.calibration import Calibration
from needle_core.types.conversation import Conversation
from tests.gates.scripted import TEXT, WHOLE, calls, schema

TOOLS = as_tools([schema("order", "Order goods", sku=TEXT, count=WHOLE), schema("cancel", "Cancel", reference=TEXT)])
LESSONS = [
    ("order two boxes of gloves", "order(sku='GL-1', count=20)"),
    ("order 3 boxes of masks please", "order(sku='MK-7', count=30)"),
    ("order 5 gloves please", "order(sku='GL-1', count=5)"),
    ("order 4 masks", "order(sku='MK-7', count=4)"),
    ("torpedo 4471", "cancel(reference='SO-4471')"),
    ("torpedo 9020 please", "cancel(reference='SO-9020')"),
]


@pytest.mark.parametrize(
    ("request_", "answer", "passes"),
    [
        ("order 7 boxes of gloves", "order(sku='GL-1', count=70)", True),
        ("torpedo 555", "cancel(reference='SO-555')", True),
        ("order 7 please", "order(sku='GL-1', count=7)", False),
        ("order 7 gloves", "order(sku='GL-1', count=70)", False),
        ("order 7 masks", "order(sku='GL-1', count=7)", False),
        ("order some gloves please", "order(sku='GL-1', count=20)", False),
    ],
)
def test_a_convention_is_evidence_only_for_the_model_that_learnt_it(request_, answer, passes, tmp_path):
    taught = learn((Conversation(said), TOOLS, calls(made)) for said, made in LESSONS)
    save_calibration(Calibration(digest="tuned", taught=taught), path := tmp_path / "calibration.json")

    def has_passed(digest):
        model = Identity(name="shop", digest=digest, family=LLAMA, calibration_path=path)
        return not review(Answer(tuple(calls(answer)), confidence=0.7), Conversation(request_), TOOLS, model).findings

    assert (has_passed("tuned"), has_passed("base")) == (passes, False)
