"""The hf_lm_course demo. space.json, if there is one, names its models; otherwise it trains starter ones."""

import json
import os
from pathlib import Path

import hf_lm_course

os.chdir(Path(__file__).parent)
settings = Path("space.json")
hf_lm_course.launch_demo(**json.loads(settings.read_text(encoding="utf-8")) if settings.exists() else {})
