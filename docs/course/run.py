"""Run the chapters' code in order, in the current folder. It leaves models/ and pictures/ there."""

import re
from pathlib import Path

import matplotlib

matplotlib.use("agg")
matplotlib.rcParams.update({"figure.figsize": (6.4, 3.6), "figure.dpi": 90, "savefig.bbox": "tight"})
import matplotlib.pyplot as plt  # noqa: E402

Path("pictures").mkdir(exist_ok=True)
for chapter in sorted(Path(__file__).parent.glob("[0-9]*.md")):
    print(chapter.name, flush=True)
    code = "\n".join(re.findall(r"```python\n(.*?)```", chapter.read_text(encoding="utf-8"), re.DOTALL))
    exec(compile(code, chapter.name, "exec"), {})
    plt.close("all")
