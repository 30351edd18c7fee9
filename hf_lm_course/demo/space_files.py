"""The three files that every Space starts from. The repository's `spaces/` folder holds the same ones."""

APP = '''\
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
'''

# Of the two versions of Python that ZeroGPU offers, 3.10 is too old for us.
README = """\
---
title: Language models
sdk: gradio
sdk_version: 6.34.0
python_version: "3.12"
app_file: app.py
license: apache-2.0
startup_duration_timeout: 1h
---

Tokens, probabilities, vectors, attention, decoding and training, in French and English. Made with hf_lm_course.
"""

# The package's own dependencies, as ranges. The builder adds limits of its own, on torch and pydantic among others, so
# exact versions from someone's machine would seldom resolve.
REQUIREMENTS = """\
accelerate>=1.14
annotated-types>=0.8
charset-normalizer>=3.4
cyclopts>=5.8.1,<6
datasets>=4.0
evaluate>=0.4.6
filelock>=3.32
gguf>=0.19
gradio>=6.24,<7
huggingface_hub>=1.27
ipykernel>=6.17
jiwer>=4
joblib>=1.5
jupyter_client>=7.4
jupytext>=1.16
llvmlite>=0.44
matplotlib>=3.10
nbclient>=0.10
nbformat>=5.10
numba>=0.61.2
numpy>=2.1.3
openpyxl>=3.1
pandas>=2.2.3
peft>=0.22
psutil>=5.9.5
pyarrow>=18.1
pydantic>=2.12,<3
pypandoc-binary>=1.15
pyyaml>=6
rank-bm25>=0.2.2
rapidfuzz>=4.0.1
requests>=2.32
rich>=13.9.4
sacrebleu>=2.6
safetensors>=0.8
threadpoolctl>=3.1
tokenizers>=0.22.2
torch>=2.11,<2.17
transformers>=5.15,<6
wrapt>=2.3
"""
