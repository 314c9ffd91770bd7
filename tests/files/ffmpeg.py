"""FFmpeg's commands, which make the tests' videos and judge the results."""

import json
import shlex
import subprocess

import numpy as np

CLIP = "-f lavfi -i testsrc2=s=64x48:r=25:d=1"
TONE = "-f lavfi -i sine=d=1:r=48000"
# Silence, but for a tone from 0.4 s on.
BURST = "-f lavfi -i \"aevalsrc='0.5*sin(3000*t)*gte(t,0.4)':s={rate}:d={seconds}\""


def ffmpeg(arguments, given=b""):
    done = subprocess.run(["ffmpeg", "-v", "error", "-y", *shlex.split(arguments)], input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def probe(name, more=""):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_format", *more.split(), str(name)]
    return json.loads(subprocess.check_output(command))


def codecs(name):
    return [stream.get("codec_name") for stream in probe(name)["streams"]]


def times(name):
    frames = probe(name, "-select_streams v:0 -show_frames")["frames"]
    return np.array([float(frame.get("best_effort_timestamp_time", "nan")) for frame in frames])


def played(name, layout="rgb24", before=""):
    """Each frame's samples."""
    flags = "-sws_flags accurate_rnd+full_chroma_int -fps_mode passthrough"
    data = ffmpeg(f"{before} -i {name} -map 0:v:0 {flags} -pix_fmt {layout} -f rawvideo -")
    return np.frombuffer(data, "u1").astype(float)


def burst_time(name):
    """When the tone begins, counted from the first frame."""
    data = ffmpeg(
        f"-copyts -i {name} -map 0:a:0 -af aresample=8000:async=1:first_pts=0:min_hard_comp=0.01 -ac 1 -f f32le -"
    )
    sound = np.abs(np.frombuffer(data, "f4"))
    return np.argmax(sound > sound.max() / 2) / 8000 - times(name)[0]
