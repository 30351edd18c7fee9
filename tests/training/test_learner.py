"""One step of learning: the objectives' batches, and the gradient that they give."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from accelerate import Accelerator

from hf_lm_course.corpus import read_corpus
from hf_lm_course.machine.devices import CPU
from hf_lm_course.models.losses import IGNORE
from hf_lm_course.tokenization.ids import tokenize_corpus
from hf_lm_course.tokenization.words import continues_word
from hf_lm_course.training.batches import to_tensors
from hf_lm_course.training.engine import fresh_accelerate_state
from hf_lm_course.training.examples import Example, Examples, bucket_length, padded_to_bucket
from hf_lm_course.training.learner import GradientLearner, uses_cudnn_dropout
from hf_lm_course.training.objectives import MaskedToken, NextToken, TruncatedBackpropagation
from hf_lm_course.training.settings import TrainingSettings
from tests.support.helpers import SENTENCES, random_model, tokenizer_for
from tests.support.toy_experts import Experts, FixedBatch

META = torch.device("meta")  # its tensors have shapes, and no values


@pytest.fixture(autouse=True)
def own_accelerate_state():
    with fresh_accelerate_state():
        yield


def learner_of(model, objective, scaler=None, **changes):
    """A `scaler` is what float16 has on a GPU."""
    accelerator = Accelerator(cpu=True)
    if scaler:
        accelerator.scaler = scaler
        accelerator.unscale_gradients = lambda: scaler.unscale_(learner.optimizer.optimizer)
    learner = GradientLearner(accelerator, model, objective, objective, TrainingSettings(**changes), 0)
    return learner


def gradients_of_a_step(learner):
    learner.optimizer.zero_grad = lambda: None
    learner.step(0, 1.0)
    return [weight.grad for weight in learner.model.parameters()]


def objective_of(cls, **settings):
    tokenizer = tokenizer_for(SENTENCES, vocab_size=320)
    stream = tokenize_corpus(read_corpus(SENTENCES), tokenizer)
    return cls(stream, tokenizer, TrainingSettings(sequence_length=32, **settings), 0, True)


@pytest.mark.parametrize("family", ["causal", "masked"])
@pytest.mark.parametrize("targets", [[2, 20], [0, 20], [0, 0]])
def test_accumulation_gives_the_gradient_of_one_batch(family, targets):
    gradients = []
    for parts in (1, 2, 3):
        model = random_model(family)
        gradients.append(gradients_of_a_step(learner_of(model, FixedBatch(targets), gradient_accumulation_steps=parts)))
        assert all(weight.isfinite().all() for weight in model.parameters())
    torch.testing.assert_close(gradients[0], gradients[1])
    torch.testing.assert_close(gradients[0], gradients[2])


@pytest.mark.parametrize("takes_targets", [False, True])
@pytest.mark.parametrize("parts", [1, 3])
def test_an_auxiliary_loss_is_optimised_and_never_reported(takes_targets, parts):
    objective = FixedBatch([2, 20])
    batch = to_tensors(objective.batch(0), CPU)
    reference = Experts()
    output = reference(batch["input_ids"])
    cross_entropy = F.cross_entropy(output.logits.mT, batch["targets"])
    (cross_entropy + output.aux_loss).backward()

    learner = learner_of(Experts(takes_targets), objective, gradient_accumulation_steps=parts)
    assert learner.validate() == pytest.approx(cross_entropy.item())
    result = learner.step(0, 0.0)
    assert result.loss.item() / result.targets == pytest.approx(cross_entropy.item())
    torch.testing.assert_close(gradients_of_a_step(learner), [weight.grad for weight in reference.parameters()])


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_weights_that_get_no_gradient_wait_and_resume_exactly(optimizer):
    whole = learner_of(Experts(), FixedBatch([20, 20]), optimizer=optimizer, weight_decay=0.1)
    idle_before = whole.weights()["experts.1.weight"]
    whole.step(0, 1.0)
    assert torch.equal(whole.weights()["experts.1.weight"], idle_before)

    resumed = learner_of(Experts(), FixedBatch([20, 20]), optimizer=optimizer, weight_decay=0.1)
    resumed.restore(whole.weights(), {name: value.clone() for name, value in whole.extra_state().items()})
    for learner in (whole, resumed):
        learner.model.chosen = 1
        learner.step(1, 1.0)
    assert not torch.equal(whole.weights()["experts.1.weight"], idle_before)
    torch.testing.assert_close(whole.weights(), resumed.weights(), atol=0, rtol=0)


def test_a_scaled_loss_gives_the_same_clipped_step_and_its_scale_resumes():
    plain = learner_of(Experts(), FixedBatch([20, 20]), max_grad_norm=0.01)
    scaler = torch.amp.GradScaler("cpu", init_scale=1024, growth_interval=1)
    scaled = learner_of(Experts(), FixedBatch([20, 20]), scaler, max_grad_norm=0.01)
    torch.testing.assert_close(gradients_of_a_step(scaled), gradients_of_a_step(plain))

    resumed = learner_of(Experts(), FixedBatch([20, 20]), torch.amp.GradScaler("cpu"))
    resumed.restore(scaled.weights(), scaled.extra_state())
    assert resumed.accelerator.scaler.get_scale() == 2048


def test_only_dropout_inside_cudnn_is_spared_the_seeding_of_each_step():
    cuda = torch.device("cuda")
    assert uses_cudnn_dropout(torch.nn.LSTM(4, 4, num_layers=2, dropout=0.1), cuda)
    assert not uses_cudnn_dropout(torch.nn.LSTM(4, 4, num_layers=2, dropout=0.1), CPU)
    assert not uses_cudnn_dropout(torch.nn.LSTM(4, 4, num_layers=2), cuda)


def test_rows_teach_a_bare_bos_and_both_ends():
    batch = objective_of(NextToken, batch_size=64).batch(0)
    assert (batch["input_ids"][:, 0] == 2).mean() > 0.2
    assert 3 in batch["targets"]
    assert 2 not in batch["targets"]


def test_truncated_backpropagation_carries_the_state_along_the_text():
    objective = objective_of(TruncatedBackpropagation)
    model = random_model("rnn", vocab_size=320)
    first = to_tensors(objective.batch(0), CPU)
    second = to_tensors(objective.batch(1), CPU)
    stepwise = objective.loss(model, first, 0, 0) + objective.loss(model, second, 1, 0)
    joined = {name: torch.cat([first[name], second[name]], 1) for name in first}
    torch.testing.assert_close(stepwise, model(**joined).loss)


@pytest.mark.parametrize("whole_words", [False, True])
def test_masking_is_dynamic_and_can_take_whole_words(whole_words):
    masking = objective_of(MaskedToken, batch_size=2000, whole_word_masking=whole_words)
    rows = masking.rows(0)
    batch = masking.batch(0)
    chosen = batch["targets"] != IGNORE
    assert chosen[rows > 6].mean() == pytest.approx(0.15, abs=0.015)
    assert (batch["input_ids"][chosen] == 4).mean() == pytest.approx(0.8, abs=0.03)
    assert not chosen[rows <= 6].any()
    assert (chosen != (masking.batch(1)["targets"] != IGNORE)).any()
    later_pieces = continues_word(masking.tokenizer, rows)
    assert (chosen == np.roll(chosen, 1, 1))[later_pieces].all() == whole_words


def test_the_listed_places_give_the_loss_of_every_target():
    masking = objective_of(MaskedToken, batch_size=3)
    model = random_model("masked", vocab_size=320)
    batch = masking.batch(0)
    shares = [to_tensors(masking.share(batch, part, 4), CPU) for part in range(4)]
    shared = sum(masking.loss(model, share, 0, part) for part, share in enumerate(shares))
    rows = to_tensors(batch, CPU)
    plain = F.cross_entropy(model(rows["input_ids"]).logits.mT, rows["targets"], reduction="sum")
    torch.testing.assert_close(shared, plain)


@pytest.mark.parametrize(("family", "cls"), [("causal", NextToken), ("masked", MaskedToken)])
@pytest.mark.parametrize("settings", [{}, {"norm_type": "batch", "position_encoding": "learned"}])
def test_the_loss_and_its_gradient_read_nothing_back_from_the_device(family, cls, settings):
    """Whatever would make the host wait for a GPU raises an error on the meta device."""
    objective = objective_of(cls)
    model = random_model(family, vocab_size=320, **settings).to(META).train()
    share = objective.share(objective.batch(0), 0, 1)
    objective.loss(model, to_tensors(share, META), 0, 0).backward()
    assert all(weight.grad.is_meta for weight in model.parameters())


@pytest.mark.parametrize("family", ["seq2seq", "rnn-seq2seq", "causal", "masked"])
def test_padded_examples_read_nothing_back_either(family):
    source = [5, 6] if "seq2seq" in family else None
    objective = Examples([Example([5, 6, 7], [6, 7, 8], source), Example([9], [4], source and [5])], 0, 2, seed=0)
    batch = objective.batch(0)
    if family == "masked":
        batch["target_places"] = np.flatnonzero(batch["targets"] != IGNORE)
    model = random_model(family).to(META).train()
    objective.loss(model, to_tensors(batch, META), 0, 0).backward()
    assert all(weight.grad.is_meta for weight in model.parameters())


@pytest.mark.parametrize("family", ["causal", "masked"])
def test_a_gpus_training_mask_is_that_of_transformers(family):
    stack = random_model(family).model.train()
    padding = torch.tensor([[1, 1, 1, 0], [0, 1, 1, 1]])
    expected = stack.who_may_look(torch.zeros(2, 4, 8), padding, None)
    assert torch.equal(stack.who_may_look(torch.zeros(2, 4, 8, device=META), padding, None), expected)


def test_fine_tuning_gives_a_gpu_few_shapes_and_none_longer_than_its_examples():
    assert [bucket_length(length) for length in (1, 16, 17, 24, 25, 97)] == [16, 16, 24, 24, 32, 128]
    objective = Examples([Example([5] * length, 1) for length in range(1, 101)], pad=0, batch_size=2, seed=0)

    def lengths_on(device):
        batches = [objective.to_device(objective.batch(step), device) for step in range(50)]
        return {batch["input_ids"].shape[1] for batch in batches}

    assert lengths_on(META) == {16, 24, 32, 48, 64, 96, 100}
    assert len(lengths_on(CPU)) > 30


@pytest.mark.parametrize("family", ["causal", "masked", "rnn"])
def test_padding_to_a_bucket_leaves_the_loss_as_it_was(family):
    objective = Examples([Example([5, 6, 7], [6, 7, 8]), Example([9], [4])], pad=0, batch_size=2, seed=0)
    model = random_model(family)
    batch = objective.batch(0)
    padded = padded_to_bucket(batch, pad=0, longest=32)
    assert padded["input_ids"].shape == (2, 16)
    expected = objective.loss(model, to_tensors(batch, CPU), 0, 0)
    torch.testing.assert_close(objective.loss(model, to_tensors(padded, CPU), 0, 0), expected)
