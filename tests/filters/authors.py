"""What each catalogue model's author does around it, with the network run whole in ncnn or onnxruntime."""

import ncnn
import numpy as np
import onnxruntime
from PIL import Image

IMAGENET = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def run_ncnn(path, chw):
    with ncnn.Net() as net:
        for option in "vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage":
            setattr(net.opt, f"use_{option}", False)
        net.opt.num_threads = 1
        assert net.load_param(str(path)) == net.load_model(str(path.with_suffix(".bin"))) == 0
        with net.create_extractor() as extractor:
            chw = np.ascontiguousarray(chw, np.float32)
            extractor.input(net.input_names()[0], ncnn.Mat(chw).clone())
            return np.array(extractor.extract(net.output_names()[0])[1])


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    return onnxruntime.InferenceSession(path, options)


def run_onnx(path, *pictures):
    session = session_of(path)
    feeds = {arg.name: x.transpose(2, 0, 1)[None] for arg, x in zip(session.get_inputs(), pictures, strict=True)}
    return [y[0].transpose(1, 2, 0) for y in session.run(None, feeds)]


def esrgan(path, pixels):
    return run_ncnn(path, pixels.transpose(2, 0, 1) / 255).transpose(1, 2, 0).clip(0, 1) * 255


def cugan(path, pixels):
    height, width, _ = pixels.shape
    padded = np.pad(pixels, [(18, 18 + height % 2), (18, 18 + width % 2), (0, 0)], "reflect")
    return esrgan(path, padded)[: 2 * height, : 2 * width]


def _resized(values, size, kernel):
    return np.asarray(Image.fromarray(values).resize(size, kernel))


def rembg(path, pixels):
    small = _resized(pixels, (320, 320), Image.Resampling.LANCZOS)
    mask = run_onnx(path, np.float32((small / small.max() - IMAGENET[0]) / IMAGENET[1]))[0][..., 0]
    return _resized((mask - mask.min()) / np.ptp(mask) * 255, pixels.shape[1::-1], Image.Resampling.LANCZOS)


def modnet(path, pixels):
    size = pixels.shape[1::-1]
    scale = 1 if min(size) <= 512 <= max(size) else 512 / min(size)
    small = _resized(pixels, [int(side * scale) // 32 * 32 for side in size], Image.Resampling.BOX)
    return _resized(run_onnx(path, np.float32(small / 127.5 - 1))[0][..., 0] * 255, size, Image.Resampling.BOX)


def migan(path, pixels, mask):
    return run_onnx(path, pixels, 255 - mask[..., None])[0]


def sci(path, pixels):
    return run_onnx(path, np.float32(pixels / 255))[1].clip(0, 1) * 255


def video_matting(path, frames):
    session, state = session_of(path), [np.zeros((1, 1, 1, 1), np.float32)] * 4
    for frame in frames:
        feeds = {"src": np.float32(frame / 255).transpose(2, 0, 1)[None]}
        feeds["downsample_ratio"] = np.float32([min(512 / max(frame.shape[:2]), 1)])
        _, alpha, *state = session.run(None, feeds | {f"r{n + 1}i": value for n, value in enumerate(state)})
        yield alpha[0, 0] * 255


def overlap(a, b):
    a, b = np.asarray(a) > 127, np.asarray(b) > 127
    return (a & b).sum() / (a | b).sum()
