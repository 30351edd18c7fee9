"""The Size tab: parameters, memory and operations, and the lecture's table."""

import gradio as gr

import hf_lm_course

from ...language import Message
from ..page import Page
from ..visit import Visit

TITLE = Message("Size")
HEAD_WIDTH = 64


def costs(visit: Visit, layers: int, width: int, vocabulary: int, context: int) -> str:
    shape = {"num_hidden_layers": layers, "hidden_size": width, "batch_size": 1, "optimizer": "adamw"}
    heads = 1 if width % HEAD_WIDTH else width // HEAD_WIDTH
    attention = {"num_attention_heads": heads, "max_position_embeddings": context}
    transformer = hf_lm_course.size("gpt-2", vocab_size=vocabulary, set=shape | attention)
    lstm = hf_lm_course.size(model="rnn", vocab_size=vocabulary, set=shape | {"sequence_length": context})
    return transformer.picture(beside={"LSTM": lstm})


def scaling(visit: Visit) -> str:
    return hf_lm_course.lecture_sizes().picture()


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-size"):
        with page.tab(
            Message("Costs"),
            Message("What a model costs"),
            Message(
                "This is GPT-2's architecture, whose head shares the matrix of the embeddings. It opens on the "
                "smallest GPT-2. Training takes four times the memory of the weights, or more. Past a certain context, "
                "attention dominates; an RNN's cost for each token stays flat."
            ),
            "11-scale",
        ):
            controls = [
                page.slider(Message("Layers"), 1, 128, 12),
                page.slider(Message("Width"), 64, 16_384, 768, 64),
                page.slider(Message("Vocabulary"), 1000, 200_000, 50_257),
                page.slider(Message("Context"), 64, 32_768, 1024, 64),
            ]
            page.panel(costs, controls)
        with page.tab(
            Message("Famous models"),
            Message("The lecture's table"),
            Message("Nearly all of these are one architecture, at different sizes."),
            "11-scale",
        ):
            page.panel(scaling, [])
