"""Says, inside an ONNX file, all that a program needs to run it without fltui."""

from typing import Any

from fltui_core.data.texts import WORD_RULES
from fltui_core.inference.loading import LoadedModel
from fltui_core.inference.new_media import reads_image_files, white_of
from fltui_core.scenario.references import short_name

_OF_THE_READING = ("inputs", "columns", "missing_values", "time", "window", "horizon", "sound", "pixel_scale")


def metadata_of(loaded: LoadedModel) -> dict[str, Any]:
    """Returns the keys that docs/guides/using-a-model.md lists."""
    data = loaded.data
    preparation = data.preparation()
    described: dict[str, Any] = {"task": data.task.spec.name, "input": _input(loaded), "output": _output(loaded)}
    described |= {key: preparation[key] for key in _OF_THE_READING if key in preparation}
    if data.task.has_classes:
        described["classes"] = data.class_names
    elif data.task.reads == "values":
        described["targets"] = data.class_names
    if data.words:
        described["words"] = list(data.words)
    return described | loaded.origin


def _input(loaded: LoadedModel) -> str:
    kind = loaded.data.spec["kind"]
    preparation = loaded.data.preparation()
    model = loaded.scenario.model
    if kind == "next-word":
        return "Samples x positions. Each word is its place in `classes`, and 0 pads a row's end."
    if kind == "text" and model.hub:
        name = short_name(str(model.name if model.is_from_hub else model.weights))
        return f"Samples x tokens, from the tokenizer of {name} at revision {model.revision}, cut or padded at the end."
    if kind == "text":
        return f"Samples x words. {WORD_RULES}"
    if "sound" in preparation:
        return "Samples x time: one channel from -1 to 1, at the rate and of the length that `sound` gives."
    if kind == "image":
        return f"Samples x channels x height x width: {_pixels(loaded)}."
    layout = "Samples x inputs" if kind == "table" else "Samples x inputs x rows, with the oldest row first"
    sentences = [f"{layout}, in the data's own units."]
    if any(column["categories"] for column in preparation.get("columns", ())):
        sentences.append("An input named COLUMN=WORD is 1 where the column holds that word, and otherwise 0.")
    if loaded.scenario.data.missing == "fill":
        sentences.append("Give NaN for a missing reading, and its mean in the training data is used.")
    elif "columns" in preparation:
        sentences.append("A sample with NaN gives NaN.")
    return " ".join(sentences)


def _pixels(loaded: LoadedModel) -> str:
    if not reads_image_files(loaded):
        return "pixels as the training arrays had them"
    colours = "grey" if loaded.data.spec["shape"][0] == 1 else "RGB"
    return f"an image's largest central square, resized, in {colours} from 0 to {white_of(loaded)}"


def _output(loaded: LoadedModel) -> str:
    task = loaded.data.task
    if task.reads == "normal":
        return "An anomaly score for each sample. The higher it is, the less normal the sample."
    if task.spec.horizon:
        return "Samples x targets x rows ahead, in the data's own units."
    if task.reads == "values":
        return "Samples x targets, in the data's own units."
    layout = "Samples x positions x classes" if task.reads == "words" else "Samples x classes"
    if "predictions" in loaded.model.output_names:
        return f"{layout}, and then the class that the task predicts from those scores."
    return f"{layout}. The class with the highest score is the prediction."
