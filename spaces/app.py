"""The hf_lm_course demo. space.json, if there is one, says which models it offers."""

import json
import os
from pathlib import Path

import hf_lm_course
from hf_lm_course.machine.process import take_over_process

take_over_process()  # a Space has two of its host's many cores, and the threads must follow that
os.chdir(Path(__file__).parent)
settings = {"pretrained": True}
if Path("space.json").exists():
    settings = json.loads(Path("space.json").read_text(encoding="utf-8"))
if Path("cache").exists():  # which holds starter models that are already trained
    os.environ["HF_LM_COURSE_CACHE"] = str(Path("cache").resolve())

if os.environ.get("SPACES_ZERO_GPU"):
    import spaces

    @spaces.GPU
    def unused() -> None:
        """ZeroGPU stops an app in which no function asks for a GPU."""

    # Small models answer sooner on the CPU than a GPU is lent, and use none of a visitor's daily quota.
    settings["device"] = "cpu"

hf_lm_course.launch_demo(**settings, no_downloads=True)
