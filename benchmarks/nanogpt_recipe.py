"""nanoGPT's recipes for Tiny Shakespeare, run on a stock GPT2LMHeadModel. It prints one JSON object."""

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from transformers import GPT2Config, GPT2LMHeadModel

RECIPES = {
    "cpu": {"layers": 4, "heads": 4, "width": 128, "context": 64, "batch": 12, "steps": 2000, "dropout": 0.0},
    "cuda": {"layers": 6, "heads": 6, "width": 384, "context": 256, "batch": 64, "steps": 5000, "dropout": 0.2},
}


@torch.no_grad()
def windowed_loss(logits_of: Callable[[torch.Tensor], torch.Tensor], ids: torch.Tensor, context: int) -> float:
    """Nats a character, in disjoint windows with no BOS."""
    windows = ids.unfold(0, context + 1, context)
    losses = [
        F.cross_entropy(logits_of(rows[:, :-1]).float().mT, rows[:, 1:], reduction="sum") for rows in windows.split(64)
    ]
    return float(sum(losses)) / windows[:, 1:].numel()


def run(folder: Path, device: str, seed: int) -> dict[str, float]:
    recipe, texts = (
        argparse.Namespace(**RECIPES[device]),
        [(folder / name).read_text() for name in ("train.txt", "valid.txt")],
    )
    alphabet = {character: index for index, character in enumerate(sorted(set("".join(texts))))}
    train, valid = (torch.tensor([alphabet[character] for character in text], device=device) for text in texts)
    torch.manual_seed(seed)
    dropouts = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], recipe.dropout)
    shape = {"n_layer": recipe.layers, "n_head": recipe.heads, "n_embd": recipe.width, "n_positions": recipe.context}
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=len(alphabet), activation_function="gelu", use_cache=False, **shape, **dropouts)
    ).to(device)
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == matrix], "weight_decay": 0.1 * matrix}
        for matrix in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=device == "cuda" or None)
    forward, windows = torch.compile(model) if device == "cuda" else model, train.unfold(0, recipe.context + 1, 1)
    scored, seconds, began = [], 0.0, time.perf_counter()
    for step in range(1, recipe.steps + 1):
        cosine = (1 + math.cos(math.pi * max(0, step - 100) / (recipe.steps - 100))) / 2
        for group in optimizer.param_groups:
            group["lr"] = min(step / 100, 1) * (1e-4 + 9e-4 * cosine)
        rows = windows[torch.randint(len(windows), (recipe.batch,), device=device)]
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = F.cross_entropy(forward(rows[:, :-1]).logits.flatten(0, 1), rows[:, 1:].flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        # The GPU recipe overfits, so it is its best loss that counts. The peer's clock stops while it is scored.
        if step == recipe.steps or (device == "cuda" and step % 250 == 0):
            loss.item()
            seconds += time.perf_counter() - began
            model.eval()
            scored.append((windowed_loss(lambda ids: model(ids).logits, valid, recipe.context), seconds))
            model.train()
            began = time.perf_counter()
    return {
        "loss": min(scored)[0],
        "train_seconds": min(scored)[1],
        "tokens": recipe.steps * recipe.batch * recipe.context,
    }


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("device", choices=RECIPES)
    options.add_argument("seed", type=int)
    print(json.dumps(run(**vars(options.parse_args()))))
