import pickle
import random
from unittest.mock import Mock

import numpy as np
import pytest

from needle_core.models.chunks import Chunker
from needle_core.models.embedder import MAX_CHARACTERS, Embedder
from needle_core.types.errors import InputError, ModelError

TEXTS = ["The cat sat on the mat.", "A kitten is resting on a rug.", "Quarterly revenue fell.", "", "word " * 700]


@pytest.fixture(params=["minilm", "needle3_path", "needle2_path"])
def embedder(request):
    return Embedder(request.getfixturevalue(request.param) if request.param.endswith("path") else request.param)


def test_a_vector_is_a_unit_row_that_ignores_its_batch(embedder):
    together = embedder.embed(TEXTS)
    assert together.dtype == np.float32
    assert together.shape == (len(TEXTS), embedder.dimension)
    assert np.allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    assert np.array_equal(together, np.concatenate([embedder.embed([text]) for text in TEXTS]))
    assert embedder.embed([]).shape == (0, embedder.dimension)


def test_it_pickles_without_its_weights(embedder):
    expected = embedder.embed(TEXTS[:1])
    assert len(pickle.dumps(embedder)) < 500
    assert np.array_equal(pickle.loads(pickle.dumps(embedder)).embed(TEXTS[:1]), expected)


def test_related_texts_are_closer():
    cat, kitten, revenue = Embedder().embed(TEXTS[:3])
    assert cat @ kitten > 0.5 > 0.15 > cat @ revenue


def test_the_end_of_a_long_text_counts():
    opening, ending = "The committee met again to review the minutes. " * 30, "Volcanoes erupt molten lava. " * 60
    whole, cut, query = Embedder().embed([opening + ending, opening, "volcanic eruption"])
    assert whole @ query > cut @ query + 0.2


def test_threads_that_share_many_texts_change_nothing(embedder):
    texts = [f"entry {index} " + "of the log " * (index % 40) for index in range(50)] + TEXTS
    alone, shared = (Embedder(embedder.model, threads).embed(texts) for threads in (1, 2))
    assert np.array_equal(alone, shared)


def test_a_long_text_is_tokenised_in_stretches_that_change_no_token(embedder):
    vocabulary = embedder._encoder.chunker.vocabulary
    text = "".join(random.Random(0).choices(["set", "timer", " ", " ", "  ", "\n", ".", "é", "北京"], k=25_000))
    watched = Mock(wraps=vocabulary, dummy_prefix="")
    chunks = list(Chunker(watched, [], [], 200, 200).chunks(text))
    assert [token for chunk in chunks for token in chunk.tokens] == vocabulary.encode(text)
    assert max(len(call.args[0]) for call in watched.encode.call_args_list) <= 10_000 < len(text) / 4


def test_a_marker_stays_text():
    assert np.array_equal(*Embedder().embed(["a [SEP] b", "a [ sep ] b"]))


@pytest.mark.parametrize("texts", ["one string", [None], ["\ud800"], ["x" * (MAX_CHARACTERS + 1)]], ids=range(4))
def test_bad_input_is_refused(texts):
    with pytest.raises(InputError):
        Embedder().embed(texts)


def test_a_model_that_cannot_embed_says_so():
    with pytest.raises(ModelError, match="cannot embed"):
        Embedder("smollm2-tools").embed(["hello"])
