import json
from dataclasses import replace

import keras
import numpy as np
import pytest
from tiny import TINY

import lmsdet
from lmsdet.core.images import SAMPLE, read_image, to_input
from lmsdet.networks.architectures import ARCHITECTURES
from lmsdet.pruning import rounds
from lmsdet.pruning.cut import choose_kernels, rebuild
from lmsdet.pruning.groups import find_channels
from lmsdet.pruning.reconstruction import measure_moments, reconstruct
from lmsdet.pruning.schedule import next_width
from lmsdet.pruning.sensitivity import cheapest_cuts, cost
from lmsdet.training.recipe import default_choices

TABLE_3 = {
    "conv1_1 conv1_2": (64, 62, 60, 58, 56, 54, 52),
    "conv2_1 conv2_2 conv7_1 conv8_1": (128, 122, 116, 110, 104, 98, 92),
    "conv3_1 conv3_2 conv3_3 conv6_1 conv7_2 conv8_2": (256, 238, 220, 202, 184, 166, 148),
    "conv4_1 conv4_2 conv4_3 conv5_1 conv5_2 conv5_3 deconv_5_3 deconv_4_3 conv6_2": (
        512,
        410,
        328,
        262,
        210,
        168,
        135,
    ),
    "fc6 fc7": (1024, 820, 656, 524, 420, 336, 270),
}
TABLE_4_AND_10 = {20: (115, 80.6, 56.9, 40.7, 29.7, 21.9, 16.4), 2: (105, 71.8, 49.5, 34.4, 24.4, 17.4, 12.6)}


@pytest.mark.parametrize("classes", TABLE_4_AND_10)
def test_six_rounds_give_the_railway_paper_s_widths_and_sizes(classes):
    model = lmsdet.zoo.build("fused-ssd", [str(i) for i in range(classes)], pretrained=False)
    for number, mib in enumerate(TABLE_4_AND_10[classes]):
        model = lmsdet.prune_once(model) if number else model
        assert model.count_params() * 4 / 2**20 == pytest.approx(mib, rel=0.02)
        for names, widths in TABLE_3.items():
            assert {model.get_layer(name).filters for name in names.split()} == {widths[number]}
    assert [next_width(model.spec, name, None) for name in ("conv1_1", "conv5_1")] == [50, 108]
    assert next_width(replace(model.spec, widths={"conv3_1": 22}), "conv3_1", None) == 8


def test_added_layers_are_one_group_and_heads_are_in_none(fitted):
    groups = find_channels(fitted[0]).groups
    assert tuple(f"block4_{i}_project" for i in range(1, 7)) in groups
    assert any({"pyramid16_lateral", "pyramid32"} <= set(group) for group in groups)
    assert not [name for group in groups for name in group if name.endswith(("logits", "offsets"))]


def test_the_kernels_with_the_least_l1_norm_go_and_widths_stay_multiples_of_eight(fitted):
    model = fitted[0].adapted()
    kernel = np.ones((3, 3, 32, 96), np.float32) * np.where(np.arange(96) % 4, -1, 0.5)
    model.get_layer("block3_1").set_weights([kernel])
    kept = choose_kernels(model, 0.25)
    assert kept["block3_1"].tolist() == [i for i in range(96) if i % 4]
    assert all(len(indices) % 8 == 0 for indices in kept.values())


def test_a_mobilenet_s_narrow_layers_are_spared(fitted):
    widths = {name: len(indices) for name, indices in choose_kernels(fitted[0], 0.95).items()}
    assert [widths[name] for name in ("stem", "block3_1", "block4_1_project", "block5_1_project")] == [16, 32, 96, 96]


@pytest.mark.parametrize(("architecture", "name"), [("lms-fast", "block2_1"), ("fused-ssd", "conv5_3")])
def test_mending_makes_up_for_kernels_that_repeat_others(architecture, name):
    """All kernels are copies of the first 8, so those hold all there is. conv5_3 feeds a deconvolution too."""
    keras.utils.set_random_seed(3)  # a random kernel may be all but silent on the one image, and so hard to fit
    trained = architecture == "lms-fast"
    model = lmsdet.zoo.load(architecture, size=96) if trained else lmsdet.zoo.build(architecture, "a", False, size=96)
    for key, weight in model.named_weights.items():
        if key.startswith((f"{name}/", f"{name}_norm/")):
            weight.assign(weight.numpy()[..., np.arange(weight.shape[-1]) % 8])
    pixels = to_input(read_image(SAMPLE).pixels, (96, 96))[None].repeat(2, 0)
    kept, unseen = {name: np.arange(8)}, pixels[:, ::-1]
    slim, expected = rebuild(model, kept), model(unseen)["offsets"]
    before = np.linalg.norm(slim(unseen)["offsets"] - expected)
    reconstruct(slim, model, kept, measure_moments(model, [pixels]))
    assert before > 0.05 * np.linalg.norm(expected)  # or there was nothing to make up for
    assert np.linalg.norm(slim(unseen)["offsets"] - expected) < 0.1 * before


def test_trials_cut_the_layers_that_no_head_needs():
    model = lmsdet.zoo.load("lms-dn", ["person"], size=96)
    for name in (f"map{number}_{output}" for number in range(2, 7) for output in ("offsets", "logits")):
        model.get_layer(name).kernel.assign(0 * model.get_layer(name).kernel)  # only stride 16 is left to detect
    pixels = to_input(read_image(SAMPLE).pixels, (96, 96))[None].repeat(2, 0)
    kept = cheapest_cuts(model, measure_moments(model, [pixels]), pixels)
    assert "last" in kept and all(name.startswith(("block7", "block8", "last", "extra")) for name in kept)
    kernels = [layer for layer in rebuild(model, kept).layers if hasattr(layer, "kernel")]
    weights = [layer.kernel.numpy().size for layer in kernels]
    cells = [layer.output.shape[1] * layer.output.shape[2] for layer in kernels]
    assert cost(model, kept).tolist() == [sum(weights), np.dot(weights, cells)]
    assert 0.3 <= 1 - np.mean(cost(model, kept) / cost(model, {})) < 0.4


def test_the_callback_offers_the_next_model_once_a_fit_has_ended(fitted, shapes):
    model, callback = fitted[0].adapted(), lmsdet.callbacks.L1Pruning(0.5)
    with pytest.raises(lmsdet.LmsdetError, match="no next model yet"):
        _ = callback.next_model
    model.compile("sgd", run_eagerly=True)
    model.fit(shapes["train"], steps_per_epoch=1, batch_size=2, callbacks=[callback], verbose=0)
    kernel = model.get_layer("block3_1").kernel.numpy()  # whose input is too narrow to be cut
    strongest = np.sort(np.argsort(abs(kernel).sum((0, 1, 2)))[48:])
    np.testing.assert_array_equal(callback.next_model.get_layer("block3_1").kernel, kernel[..., strongest])
    assert [default_choices(m, shapes)["freeze"] for m in (model, callback.next_model)] == ["first", "nothing"]


def test_a_real_round_then_the_same_again_from_its_folder(fitted, shapes, shapes_folder, tmp_path, run_lmsdet):
    fitted[0].save(tmp_path / "m.keras")
    short = {"max_rounds": 1, "epochs": 2, "batch_size": 4}
    result = lmsdet.prune(fitted[0], shapes["train"], shapes["val"], 0.9, out=tmp_path / "out", **short)
    first, second = result.rounds
    assert second.val_map > 0.7 < first.val_map
    assert second.accepted and second.mib < 0.8 * first.mib and second.parameters == result.model.count_params()
    assert lmsdet.evaluate(result.model, shapes["val"]).map == pytest.approx(second.val_map, abs=0.01)
    options = [
        "--max-drop",
        0.9,
        "--max-rounds",
        1,
        "--epochs",
        2,
        "--batch-size",
        4,
        "--out",
        tmp_path / "out",
        "--json",
    ]
    done = run_lmsdet("prune", tmp_path / "m.keras", shapes_folder, *options)
    assert done.returncode == 0, done.stderr
    assert "Epoch" not in done.stderr and json.loads(done.stdout)["rounds"][1]["ms"] == second.ms
    assert lmsdet.load(tmp_path / "out/best.keras").fingerprint() == result.model.fingerprint()
    assert (tmp_path / "out/rounds.png").stat().st_size > 10_000


def test_a_round_by_the_clock_may_be_part_of_an_epoch(shapes, tmp_path, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "tiny", TINY)
    model = lmsdet.zoo.build("tiny", shapes.classes, pretrained=False)
    plan = rounds.PruningSettings(max_drop=0.99, max_rounds=1, ratio=0.2, minutes=1e-6, batch_size=2)  # a step each
    result = rounds.prune_in_rounds(model, shapes["train"], shapes["val"], tmp_path, plan, lambda _: (1, 1), 0)
    assert result.chosen.epochs == pytest.approx(2 * 2 / len(shapes["train"]))
    with pytest.raises(lmsdet.LmsdetError, match="differs in: minutes"):
        rounds.prune_in_rounds(model, shapes["train"], shapes["val"], tmp_path, replace(plan, minutes=1), None, 0)


@pytest.mark.parametrize(("scores", "budget", "chosen", "tuned", "said"), [
    ([0.1, 0.795, 0.1, 0.7, 0.75], {}, 1, "frozen free frozen free again", "round 2 lost more than 1 "),
    ([0.1, 0.7, 0.792, 0.1, 0.9], {"max_mib": 0.8}, 2, "frozen free again frozen free", "budget is met"),
    ([0.1, 0.7, 0.7], {}, 0, "frozen free again", "No round was accepted"),
])  # fmt: skip
def test_when_rounds_stop(fitted, shapes, tmp_path, monkeypatch, scores, budget, chosen, tuned, said):
    """Fine-tuning is replaced by a list of the scores that it reaches, from an unpruned 0.8."""
    stages, models, scores = [], {}, iter(scores)

    def train(model, train_data, val_data, out, **_):
        stages.append(out.name)
        models[out / "best.keras"] = model
        return [{"val_map": next(scores), "epoch": 1}]

    for name, value in {
        "train": train,
        "load_model": models.get,
        "_pruned": lambda m, *_: lmsdet.prune_once(m),
    }.items():
        monkeypatch.setattr(rounds, name, value)
    monkeypatch.setattr(rounds, "validate", lambda *_: {"val_map": 0.8})
    result = rounds.prune_in_rounds(
        fitted[0],
        shapes["train"],
        shapes["val"],
        tmp_path,
        rounds.PruningSettings(**budget),
        lambda m: (m.count_params() / 2**20, 1),
        0,
    )
    assert result.chosen.round == result.model.spec.pruning_round == chosen
    assert stages == tuned.split() and said in str(result)
