from random import Random

import pytest
import torch

from needle_core.engine.networks.llama import Llama
from needle_core.tuning.lora import Lora
from needle_core.tuning.training import Checkpoint, Schedule, train, validate
from needle_core.tuning.training_batches import Sample, buckets, merge, pad
from needle_core.types.errors import InputError, ModelError

NETWORK = Llama(24, 32, 64, 1, 2, 1, 16, 64, 1e4, 1e-5, tied=True)
SAMPLES = [Sample([1] * (1 + first % 3) + [first], [23 - first, 2]) for first in range(3, 11)]


def learner():
    generator = torch.Generator().manual_seed(0)
    base = {
        name: torch.randn(shape, generator=generator) * 0.2 if len(shape) == 2 else torch.ones(shape)
        for name, shape in NETWORK.shapes().items()
    }
    return Lora(base, [name for name in base if "_proj" in name], rank=8)


def batches():
    rng = Random(0)
    while True:
        yield pad(rng.sample(SAMPLES, 5))


def test_it_learns_the_answers():
    lora = learner()
    assert validate(NETWORK, lora, SAMPLES).exact < 0.5
    assert train(NETWORK, lora, batches(), Schedule(steps=120, rate=1e-2)) == 120
    assert validate(NETWORK, lora, SAMPLES).predictions == [sample.answer for sample in SAMPLES]


def test_a_tree_gives_the_factors_the_gradients_of_the_plain_computation():
    lora = learner()
    train(NETWORK, lora, batches(), Schedule(steps=3, rate=1e-2))
    rng = Random(0)
    shared = rng.choices(range(24), k=40)
    samples = [Sample(shared + rng.choices(range(24), k=12), rng.choices(range(24), k=9)) for _ in range(12)]

    def gradients(batch, weights):
        states = NETWORK.forward(batch.ops(), weights)[0].flatten(0, 1)[batch.positions]
        loss = torch.nn.functional.cross_entropy(states @ weights[NETWORK.output_weight].T, batch.targets)
        return torch.autograd.grad(loss, list(lora.parameters.values()))

    torch.testing.assert_close(gradients(merge(samples), lora.weights()), gradients(pad(samples), lora.merged()))


def test_only_answers_are_targets():
    batch = pad([Sample([5, 6, 7], [8, 9]), Sample([3], [4])])
    assert batch.tokens.flatten()[batch.positions].tolist() == [7, 8, 3]
    assert batch.targets.tolist() == [8, 9, 4]


def test_buckets_hold_every_sample_once_and_keep_to_the_budget():
    rng = Random(0)
    samples = [Sample([1] * rng.randint(1, 90), [2]) for _ in range(300)]
    groups = buckets(samples, 200)
    assert sorted(index for group in groups for index in group) == list(range(300))
    assert all(len(group) * max(samples[index].length for index in group) <= 200 for group in groups)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    schedule, checkpoint = Schedule(steps=12, rate=1e-2), Checkpoint(tmp_path / "state", "run", every_seconds=0)
    whole, resumed, steps = learner(), learner(), []
    train(NETWORK, whole, batches(), schedule)

    def interrupt(progress):
        if progress.step == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(NETWORK, learner(), batches(), schedule, checkpoint, interrupt)
    train(NETWORK, resumed, batches(), schedule, checkpoint, lambda progress: steps.append(progress.step))
    assert steps == list(range(6, 13))
    assert all(torch.equal(whole.parameters[name], resumed.parameters[name]) for name in whole.parameters)


def test_a_foreign_or_damaged_checkpoint_is_refused_and_kept(tmp_path):
    path = tmp_path / "state"
    train(NETWORK, learner(), batches(), Schedule(steps=1), Checkpoint(path, "one"))
    with pytest.raises(InputError, match="another run"):
        train(NETWORK, learner(), batches(), Schedule(steps=1), Checkpoint(path, "two"))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ModelError, match="Cannot resume"):
        train(NETWORK, learner(), batches(), Schedule(steps=1), Checkpoint(path, "one"))


def test_divergence_is_an_error():
    with pytest.raises(ModelError, match="diverged"):
        train(NETWORK, learner(), batches(), Schedule(steps=20, rate=1e20))


def test_the_merged_and_the_stored_adapter_agree_with_the_trained_one():
    lora, merged, loaded = learner(), learner(), learner()
    train(NETWORK, lora, batches(), Schedule(steps=10, rate=1e-2))
    merged.base = lora.merged()
    stored = lora.quantized()
    loaded.load_quantized(stored)
    loss = validate(NETWORK, lora, SAMPLES).loss
    assert validate(NETWORK, merged, SAMPLES).loss == pytest.approx(loss, rel=5e-3)  # bfloat16 rounds it.
    assert validate(NETWORK, loaded, SAMPLES).loss == pytest.approx(loss, rel=0.02)
    for name in lora.names:
        up, down = (stored[f"{name}.{part}"] * stored[f"{name}.{part}_scale"] for part in ("up", "down"))
        assert torch.allclose(lora.base[name] + up @ down, merged.base[name], atol=5e-3)
