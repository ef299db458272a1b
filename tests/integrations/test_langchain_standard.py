"""LangChain's own suites, on the real models."""

import pytest
from langchain_tests import integration_tests, unit_tests

from needle_adapters import ExtractionError
from needle_adapters.langchain import ChatNeedle, NeedleEmbeddings
from tests.integrations.support import REAL

NO_FREE_TEXT = pytest.mark.xfail(
    raises=ExtractionError, reason="It asks for a joke; a tool-only model copies values and does not write them."
)


class Chat:
    chat_model_class = ChatNeedle
    chat_model_params = property(lambda self: {"model": REAL})
    model_override_value = REAL


class Embedding:
    embeddings_class = NeedleEmbeddings


@pytest.mark.filterwarnings("ignore:ChatNeedle runs locally")
class TestChatUnit(Chat, unit_tests.ChatModelUnitTests):
    pass


class TestChatIntegration(Chat, integration_tests.ChatModelIntegrationTests):
    @pytest.mark.xfail(
        raises=AssertionError, reason="It forces calls on a greeting, which would need invented arguments."
    )
    def test_tool_choice(self, model):
        super().test_tool_choice(model)

    @NO_FREE_TEXT
    @pytest.mark.parametrize("schema_type", ["pydantic", "typeddict", "json_schema"])
    def test_structured_output(self, model, schema_type):
        super().test_structured_output(model, schema_type)

    @NO_FREE_TEXT
    @pytest.mark.parametrize("schema_type", ["pydantic", "typeddict", "json_schema"])
    async def test_structured_output_async(self, model, schema_type):
        await super().test_structured_output_async(model, schema_type)

    @NO_FREE_TEXT
    def test_structured_output_pydantic_2_v1(self, model):
        super().test_structured_output_pydantic_2_v1(model)

    @NO_FREE_TEXT
    def test_structured_output_optional_param(self, model):
        super().test_structured_output_optional_param(model)


class TestEmbeddingsUnit(Embedding, unit_tests.EmbeddingsUnitTests):
    pass


class TestEmbeddingsIntegration(Embedding, integration_tests.EmbeddingsIntegrationTests):
    pass
