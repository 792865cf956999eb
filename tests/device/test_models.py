from dataclasses import replace

import pytest
import torch
import torchvision
from torch import nn

from fltui_core.device.models import ARCHITECTURES, build
from fltui_core.device.models.layers import BatchNorm, Context, Conv
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.models.transformer import plain_attention
from fltui_core.models.counting import forward_flops
from fltui_core.models.outlines import parameter_count
from fltui_core.scenario.models import MODELS
from tests.support.federation import Federation
from tests.support.models import inputs_for, loaded, small_spec

TORCHVISION = ["resnet18", "resnet34", "resnet50", "resnet101"]
TORCHVISION += ["mobilenet-v2", "mobilenet-v3-small", "mobilenet-v3-large"]


def cifar(name, classes=10, **changes):
    return ModelSpec(name, "image", (3, 32, 32), classes, **changes)


def test_scenarios_offer_exactly_the_models_that_exist():
    assert set(MODELS) == {*ARCHITECTURES, "dlinear"}


@pytest.mark.parametrize(
    ("spec", "published"),
    [
        (cifar("cnn3"), 878_538),
        (ModelSpec("cnn4", "image", (1, 28, 28), 10, width=1 / 16), 6_594),
        (ModelSpec("cnn2-20", "image", (1, 28, 28), 10), 21_840),
    ],
)
def test_published_parameter_counts(spec, published):
    assert parameter_count(spec) == published


def test_half_width_resnet101_has_pracmhbenchs_two_counts():
    counts = [parameter_count(cifar("resnet101", classes, width=0.5)) for classes in (10, 100)]
    assert [round(count / 1e6, 2) for count in counts] == [10.66, 10.75]


@pytest.mark.parametrize(
    ("name", "units", "published"),
    [("albert-base", 768, 11_683_584), ("albert-large", 1024, 17_683_968), ("albert-xxlarge", 4096, 222_595_584)],
)
def test_albert_has_its_published_count_less_the_pooler_and_sentence_types(name, units, published):
    ours = parameter_count(ModelSpec(name, "text", (512,), 1, vocabulary=30_000))
    classifier, pooler, sentence_types = units + 1, units * units + units, 2 * 128
    assert ours - classifier + pooler + sentence_types == published


def torchvision_for_small_images(name, classes):
    with torch.device("meta"):
        model = torchvision.models.get_model(name.replace("-", "_"), num_classes=classes)
        if name.startswith("resnet"):
            model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
            return model
    for conv in [layer for layer in model.modules() if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2)][:2]:
        conv.stride = (1, 1)
    if name == "mobilenet-v3-small":
        model.features[1].use_res_connect = True  # as any block has that keeps its input's shape
    for norm in (layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)):
        norm.eps = 1e-5
    return model


@pytest.mark.parametrize("name", TORCHVISION)
def test_parameters_match_torchvisions_one_by_one(name):
    theirs = torchvision_for_small_images(name, 1000)
    assert [p.shape for p in build(cifar(name, 1000)).parameters()] == [p.shape for p in theirs.parameters()]


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenet-v2", "mobilenet-v3-small", "mobilenet-v3-large"])
def test_computes_what_torchvision_does_with_the_same_weights(name):
    spec = cifar(name, static_norm=True)
    ours, theirs = loaded(spec).eval(), torchvision_for_small_images(name, 10).to_empty(device="cpu").eval()
    for source, target in zip(ours.parameters(), theirs.parameters(), strict=True):
        target.data = source.data
    for norm in (layer for layer in theirs.modules() if isinstance(layer, nn.BatchNorm2d)):
        norm.train()
    with torch.no_grad():
        torch.testing.assert_close(ours(inputs_for(spec)), theirs(inputs_for(spec)), atol=1e-3, rtol=0)


def test_cnn3_is_the_papers_network_with_pytorchs_initialisation():
    ours = loaded(cifar("cnn3"))
    stages = [[nn.Conv2d(before, after, 5), nn.ReLU(), nn.MaxPool2d(2)] for before, after in ((3, 32), (32, 64))]
    plain = nn.Sequential(*stages[0], *stages[1], nn.Flatten(), nn.Linear(1600, 512), nn.ReLU(), nn.Linear(512, 10))
    for source, target in zip(ours.parameters(), plain.parameters(), strict=True):
        if source.dim() > 1:
            assert source.abs().max().item() == pytest.approx(target.abs().max().item(), rel=0.01)
        target.data = source.data
    x = inputs_for(cifar("cnn3"))
    torch.testing.assert_close(ours(x), plain(x))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_parameter_gets_a_gradient_with_an_exit_at_three_depths(name):
    depth = len(build(small_spec(name)).blocks)
    spec = small_spec(name, exits=tuple(sorted({1, depth // 2 + 1, depth})))
    model = loaded(spec)
    logits = model(inputs_for(spec))
    logits.sum().backward()
    assert logits.shape == (4, spec.classes)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("static", [False, True])
def test_a_batch_of_one_sample_at_one_pixel_leaves_everything_finite(static):
    spec = small_spec("cnn4", static_norm=static)
    model = loaded(spec)
    assert model(inputs_for(spec, 1)).isfinite().all()
    assert all(tensor.isfinite().all() for tensor in model.tensors().values())


def test_running_statistics_follow_pytorchs_batchnorm():
    ours = next(layer for layer in loaded(small_spec("cnn4")).modules() if isinstance(layer, BatchNorm))
    theirs, x = nn.BatchNorm2d(16), torch.randn(4, 16, 3, 3) + 2
    for training in (True, True, False):
        torch.testing.assert_close(ours.train(training)(x), theirs.train(training)(x))


@pytest.mark.parametrize("name", ["transformer-lm", "albert-base"])
def test_a_predicted_word_cannot_see_later_ones(name):
    spec = small_spec(name, "next-word")
    model, x = loaded(spec).eval(), inputs_for(spec, 1)
    changed = x.clone()
    changed[0, 3] = x[0, 3] % 20 + 1
    torch.testing.assert_close(model(x)[:3], model(changed)[:3])
    assert not torch.allclose(model(x)[3], model(changed)[3])


def test_padding_does_not_change_a_texts_scores():
    spec = small_spec("transformer")
    model, x = loaded(spec).eval(), inputs_for(spec)
    x[:, 4:] = 0
    torch.testing.assert_close(model(x), model(x[:, :4]))
    assert model(x * 0).isfinite().all()


def test_attention_on_old_torch_is_the_fused_one():
    query, key, value, bias = *torch.randn(3, 2, 4, 6, 8), torch.randn(2, 1, 6, 6)
    fused = nn.functional.scaled_dot_product_attention(query, key, value, bias)
    torch.testing.assert_close(plain_attention(query, key, value, bias), fused)


def test_a_shallower_albert_saves_work_but_no_parameters_unless_it_is_untied():
    whole = small_spec("albert-base")
    half = replace(whole, blocks=6)
    assert parameter_count(half) == parameter_count(whole) < parameter_count(replace(whole, segments=(6,)))
    assert forward_flops(half) == pytest.approx(forward_flops(whole) / 2, rel=0.05)


def test_training_flops_of_cnn3_worked_by_hand():
    first, rest = 2 * 8 * 8 * 32 * 25, 2 * (4 * 4 * 64 * 32 * 25 + 256 * 512 + 512 * 10)
    # Each layer takes a forward pass and two gradients, but the image needs no gradient.
    assert Federation().variant(0).flops_per_sample == 2 * first + 3 * rest


def test_a_depthwise_convolutions_gradients_cost_no_more_than_its_forward_pass_each():
    federation = Federation(model={"name": "mobilenet-v2", "width": 0.25, "depth": 0.2})
    forward = forward_flops(federation.strategy.spec(1.0))
    assert federation.variant(0).flops_per_sample == pytest.approx(3 * forward, rel=0.02)


@pytest.mark.parametrize("channels", [1, 4, 7, 12, 17])
@pytest.mark.parametrize("sides", [(16, 16), (9, 9), (32,)])
def test_a_strided_pointwise_convolution_has_the_true_gradients(channels, sides):
    """oneDNN's own channels-last kernel for it corrupts memory when the channels are few."""
    torch.manual_seed(0)
    conv = Conv(Context(ModelSpec("any", "image", (channels, *sides), 2)), channels, 8, kernel=1, stride=2)
    x = torch.randn(16, *sides, channels).movedim(-1, 1).requires_grad_()
    weight = torch.randn(conv.weight.shape, requires_grad=True)
    expected = (torch.conv1d if len(sides) == 1 else torch.conv2d)(x.double().contiguous(), weight.double(), stride=2)
    ours, true = (
        torch.autograd.grad(y.square().mean(), (x, weight)) for y in (conv.transform(x, weight, None), expected)
    )
    torch.testing.assert_close(ours, true, rtol=1e-4, atol=1e-5)
