"""From the answer of a model to a decision: form, selection and authorisation."""
