"""What code knows better than the model. Each repair acts only where the request leaves no doubt."""

from needle_core.gates.repairs import calls, texts, values

# A text to extract from is data, so only its values are repaired.
VALUE_REPAIRS = (
    values.use_records,
    values.resolve_moments,
    values.complete_ranges,
    values.convert_units,
    values.follow_choices,
    texts.complete_copies,
    texts.correct_slips,
    texts.name_zones,
    texts.write_durations,
    texts.split_names,
    values.drop_baseless,
)
REPAIRS = (
    calls.drop_ruled_out,
    calls.follow_verb,
    *VALUE_REPAIRS,
    texts.root_paths,
    values.qualify_names,
    values.narrow_by_choices,
    calls.drop_repeats,
)
