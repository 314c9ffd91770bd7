"""Each client as its own documentation uses it, on a batch of varied inputs. Nothing here knows of pixelops.

    python programs.py CLIENT FOLDER ANSWERS.npz

FOLDER has the models, so that no client downloads any.
"""

import sys
import wave
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

PHOTOS = "astronaut.png chelsea.png coffee.png rocket.jpg camera.png motorcycle_left.png coins.png retina.jpg"
STORY = (
    "The ferry left at seven. Nobody on the quay had expected the fog to lift so early, and the gulls followed the "
    "boat as far as the lighthouse. Tea was served. A child asked how deep the water was, and whether whales ever "
    "came this far north in winter. By noon the island was in sight. Its one road climbs from the harbour to a chapel."
)
SENTENCES = [f"{sentence.strip()}." for sentence in STORY.split(".")[:-1]]


def photos() -> list[str]:
    return [str(resources.files("skimage") / "data" / name) for name in PHOTOS.split()]


def texts(count: int) -> list[str]:
    dice = np.random.default_rng(0)
    return [" ".join(dice.choice(STORY.split(), length)) for length in dice.integers(3, 100, count)]


def rembg(folder: Path) -> Iterator[Any]:
    from PIL import Image
    from rembg import new_session, remove

    session = new_session("u2netp")
    for path in photos():
        yield remove(Image.open(path), session=session)


def fastembed(folder: Path) -> Iterator[Any]:
    from fastembed import TextEmbedding

    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=str(folder / "minilm"))
    yield list(model.embed(texts(64), batch_size=16))
    for query in SENTENCES:
        yield list(model.query_embed(query))


def nudenet(folder: Path) -> Iterator[Any]:
    from nudenet import NudeDetector

    detector = NudeDetector()
    for found in [*map(detector.detect, photos()), *detector.detect_batch(photos(), batch_size=3)]:
        yield from ([each[key] for each in found] for key in ("class", "score", "box"))


def rapidocr(folder: Path) -> Iterator[Any]:
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    models = Path(str(resources.files("rapidocr") / "models"))
    paths = {f"{part}.model_path": str(next(models.glob(f"*_{part.lower()}_*.onnx"))) for part in ("Det", "Cls", "Rec")}
    engine, pages = RapidOCR(params=paths), [Image.open(str(resources.files("skimage") / "data" / "page.png"))]
    for number, size in enumerate([(640, 480), (900, 700), (500, 800)]):
        pages.append(Image.new("RGB", size, "white"))
        lines = "\n".join(sentence[: size[0] // 14] for sentence in SENTENCES[number : number + 4])
        ImageDraw.Draw(pages[-1]).text((20, 30), lines, "black", font_size=24, spacing=20)
    for result in map(engine, pages):
        yield from (result.txts, result.scores, result.boxes)


def silero_vad(folder: Path) -> Iterator[Any]:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    for path in sorted(folder.glob("speech*.wav")):
        with wave.open(str(path)) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
            places = np.arange(0, len(samples), file.getframerate() / 16000)
        audio = torch.tensor(np.pad(np.interp(places, np.arange(len(samples)), samples), 8000), dtype=torch.float32)
        yield [[span["start"], span["end"]] for span in get_speech_timestamps(audio, model)]
    yield model.audio_forward(audio, 16000)


def piper(folder: Path) -> Iterator[Any]:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(folder / "voice.onnx")
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # no two engines draw the same random numbers
    for chunk in voice.synthesize(STORY, without_noise):
        yield chunk.audio_float_array


def optimum(folder: Path) -> Iterator[Any]:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder / "minilm")
    model = ORTModelForFeatureExtraction.from_pretrained(folder / "minilm")
    for text in texts(32):
        yield model(**tokenizer(text, return_tensors="pt")).last_hidden_state


def speak(folder: Path) -> Iterator[Any]:
    """The recordings that silero-vad listens to."""
    from piper import PiperVoice

    voice = PiperVoice.load(folder / "voice.onnx")
    for number, sentence in enumerate(SENTENCES):
        with wave.open(str(folder / f"speech{number}.wav"), "wb") as file:
            voice.synthesize_wav(sentence, file)
        yield sentence


if __name__ == "__main__":
    answers = [np.asarray(answer) for answer in globals()[sys.argv[1]](Path(sys.argv[2]))]
    np.savez(sys.argv[3], *answers)
