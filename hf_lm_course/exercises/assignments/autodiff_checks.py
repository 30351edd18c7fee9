"""The second assignment's steps, and their usual mistakes."""

import random

import numpy as np

from ...language import Message
from ..exercise import Arguments, Function, Observations, exercise, random_tensor
from . import autodiff
from .given import Node, passed_back

BROADCAST = Message("An input that was broadcast must get a gradient of its own shape. Use your unbroadcast.")
CHAIN_RULE = Message(
    "That is the derivative of this operation alone. The chain rule multiplies it by the gradient that comes in."
)


def _array(rng: random.Random, *shape: int) -> np.ndarray:
    return random_tensor(rng, *shape).double().numpy()


def _ids(rng: random.Random, *shape: int) -> np.ndarray:
    return np.array(rng.choices(range(3), k=int(np.prod(shape)))).reshape(shape)


def _weights(rng: random.Random) -> dict[str, list]:
    """Of a model with 3 tokens, a context of 2, a width of 1 and 2 hidden units."""
    shapes = {"table": (3, 1), "W": (2, 2), "b": (2,), "U": (2, 3), "c": (3,)}
    return {name: (_array(rng, *shape) + 0.25).tolist() for name, shape in shapes.items()}


def try_gradient(numerical_gradient: Function, x: np.ndarray) -> Observations:
    yield "result", numerical_gradient(lambda x: (x**3).sum() + 1000 * ((x - np.round(2 * x) / 2) ** 2).sum(), x)
    yield "x", x


step = exercise(lambda rng, size: (_array(rng, *[2] * (1 + size // 3)),), trial=try_gradient)(
    autodiff.numerical_gradient
)
step.slip("The two points are 2 × 1e-5 apart, so divide by that.", "2e-5", "1e-5")
step.slip(
    "A nudge on one side only is far less exact. Go to each side.", "function(x - nudge)) / 2e-5", "function(x)) / 1e-5"
)
step.slip(
    "It works for a vector only. np.ndindex(x.shape) lists the places of any array.",
    "np.ndindex(x.shape)",
    "range(len(x))",
)


def _gradient_and_shape(rng: random.Random, size: int) -> Arguments:
    return _array(rng, 2, 3), rng.choice([(2, 3), (3,), (1, 3), (2, 1), (1,), ()][: size + 1])


step = exercise(_gradient_and_shape)(autodiff.unbroadcast)
step.slip("Each copy adds its share to the gradient, so take the sum, and not the mean.", ".sum(", ".mean(")
step.slip("An axis of size 1 was repeated too. Sum along it, with keepdims=True.", "size == 1", "False")
step.slip("An axis of size 1 must stay in the shape: pass keepdims=True.", ", keepdims=True", "")


def try_operation(operation: Function, arrays: list, fixed: list) -> Observations:
    inputs = [Node(array) for array in arrays]
    result = operation(*inputs, *fixed)
    yield "value", result.value
    yield "gradients", passed_back(result, inputs)


def _broadcast_pair(rng: random.Random, size: int) -> Arguments:
    shapes = [(2, 2), rng.choice([(2, 2), (2,), (2, 1)][:size])]
    rng.shuffle(shapes)
    return [_array(rng, *shape) for shape in shapes], []


step = exercise(_broadcast_pair, trial=try_operation)(autodiff.add)
step.slip(BROADCAST, "return unbroadcast(", "return (lambda gradient, shape: gradient)(")
step.slip(BROADCAST, "unbroadcast(gradient, a.value.shape)", "gradient")

step = exercise(_broadcast_pair, trial=try_operation)(autodiff.multiply)
step.slip(BROADCAST, "return unbroadcast(", "return (lambda gradient, shape: gradient)(")
step.slip(CHAIN_RULE, "gradient * ", "np.ones_like(gradient) * ")


def _two_matrices(rng: random.Random, size: int) -> Arguments:
    rows, columns = (2, 2) if size < 3 else (rng.randint(1, 3), rng.randint(1, 3))
    return [_array(rng, rows, 2), _array(rng, 2, columns)], []


step = exercise(_two_matrices, trial=try_operation)(autodiff.matmul)
step.slip(
    "A transpose is missing. Each gradient must have the shape of its input, which leaves one way to write it.",
    ".T",
    "",
)
step.slip(
    "The gradient of b is transposed. Its product is the other way round.",
    "a.value.T @ gradient",
    "gradient.T @ a.value",
)

step = exercise(lambda rng, size: ([_array(rng, size)], []), trial=try_operation)(autodiff.tanh)
step.slip("The derivative is 1 - y², where y is the output, and not the input.", "y**2", "x.value**2")
step.slip(CHAIN_RULE, "gradient * ", "")

step = exercise(lambda rng, size: ([_array(rng, 3, 2)], [_ids(rng, 1 + size // 2, 2)]), trial=try_operation)(
    autodiff.embed
)
step.slip(
    "An id that comes twice gets only one of its gradients: result[ids] += ... does not add repeats. np.add.at does.",
    "np.add.at(result, ids, gradient.reshape(rows.shape))",
    "result[ids] += gradient.reshape(rows.shape)",
)
step.slip(
    "An example's vectors go end to end, in one row: reshape the result to (examples, context * width).",
    "rows.reshape(len(ids), -1)",
    "rows",
)


def try_loss(cross_entropy: Function, logits: np.ndarray, targets: np.ndarray) -> Observations:
    node = Node(logits)
    loss = cross_entropy(node, targets)
    yield "value", loss.value
    [(_, rule)] = loss.parents
    yield "rule(1)", rule(np.array(1.0))
    yield "rule(2)", rule(np.array(2.0))
    yield "logits", node.value


step = exercise(lambda rng, size: (_array(rng, size, 3), _ids(rng, size)), trial=try_loss)(autodiff.cross_entropy)
step.slip(
    "The loss is a mean over the examples, so its gradient is divided by their number too.", " / len(targets)", ""
)
step.slip(CHAIN_RULE, "gradient * ", "")
step.slip(
    "Each example has its own softmax. Sum along axis=1, with keepdims=True.", ".sum(axis=1, keepdims=True)", ".sum()"
)
step.edge_case(
    "On large logits, exp overflows or the logarithm meets a 0. Subtract each row's largest, and stay in logarithms.",
    np.array([[1000.0, 0.0], [-1000.0, -1001.0]]),
    np.array([1, 0]),
)


def try_order(topological_order: Function, parents: list, extra_depth: int) -> Observations:
    nodes: list[Node] = []
    for numbers in parents + [[-1]] * extra_depth:
        nodes.append(Node(np.zeros(()), [(nodes[number], abs) for number in numbers]))
    order = topological_order(nodes[-1])
    yield "len(order)", len(order)
    place = {node: index for index, node in enumerate(order)}
    yield "parents first", all(place[parent] < place[node] for node in nodes for parent, _ in node.parents)


def _graph(rng: random.Random, size: int) -> list[list[int]]:
    """For each node, the numbers of its parents. The one before it is among them, so all lead to the last."""
    return [[], *(rng.sample([number, rng.randint(0, number)], k=2) for number in range(size + 1))]


step = exercise(lambda rng, size: (_graph(rng, size), 0), trial=try_order)(autodiff.topological_order)
step.slip(
    "A node that is used twice is listed twice. Keep a set of those that you have seen.", "node not in seen", "True"
)
step.slip(
    "Some node comes before one of its parents. List a node only once all its parents are listed.",
    "return order",
    "return order[::-1]",
)
step.edge_case(
    "A recursive function stops at a depth of about 1,000, which an RNN's graph soon passes. Keep your "
    "own stack, in a list.",
    [[]],
    4000,
)


def try_backward(backward: Function, parents: list) -> Observations:
    nodes: list[Node] = []
    for numbers in parents:  # node = 2 * parent + 2 * parent
        nodes.append(Node(np.zeros(()), [(nodes[number], lambda gradient: 2 * gradient) for number in numbers]))
    for call in ("first call", "second call"):
        backward(nodes[-1])
        yield call, [float(node.grad) for node in nodes]


step = exercise(lambda rng, size: (_graph(rng, size),), trial=try_backward)(autodiff.backward)
step.slip("A node that is used twice gets two shares. Add them up.", "parent.grad + ", "")
step.slip(
    "The gradients of the first call are still there at the second. Set them all to zero first.",
    "node.grad = np.zeros_like(node.value)",
    "pass",
)
step.slip("Go from the loss back to the weights, in the reverse of the topological order.", "reversed(order)", "order")

step = exercise(lambda rng, size: (rng.choices(range(1, 9), k=size + 1), rng.randint(1, 3)))(autodiff.make_windows)
step.slip(
    "Each window ends with its own target, so the model would only have to copy it.",
    "padded[places]",
    "padded[places + 1]",
)
step.slip(
    "The first ids are targets too. Fill their windows with 0 on the left.",
    "padded[places], np.array(ids)",
    "padded[places][context:], np.array(ids)[context:]",
)


def try_weights(initial_weights: Function, context: int, width: int) -> Observations:
    weights = initial_weights(5000, context, width, 6000 // width, np.random.default_rng(0))
    arrays = {name: node.value for name, node in sorted(weights.items())}
    yield "shapes", {name: array.shape for name, array in arrays.items()}
    yield "dtypes", {name: array.dtype.name for name, array in arrays.items()}
    yield "all zeros", [name for name, array in arrays.items() if not array.any()]
    yield "table.std()", round(float(arrays["table"].std()), 1)
    yield "W.std() * sqrt(context * width)", round(float(arrays["W"].std()) * (context * width) ** 0.5, 1)


step = exercise(lambda rng, size: (size + 1, 100), trial=try_weights, cases_of_each_size=1)(autodiff.initial_weights)
step.slip(
    "W is too large: the sums would flatten every tanh, and next to no gradient would pass.", " / math.sqrt(inputs)", ""
)
step.slip(
    "NumPy makes float64 by default, which takes twice as long. Add .astype(np.float32).", ".astype(np.float32)", ""
)


def try_logits(window_logits: Function, arrays: dict, contexts: np.ndarray) -> Observations:
    weights = {name: Node(np.array(array)) for name, array in arrays.items()}
    logits = window_logits(weights, contexts)
    yield "value", logits.value
    reached = [logits]
    for node in reached:
        reached += [parent for parent, _ in node.parents]
    yield "weights in the graph", [name for name, node in weights.items() if node in reached]


step = exercise(lambda rng, size: (_weights(rng), _ids(rng, 1 + size // 3, 2)), trial=try_logits)(
    autodiff.window_logits
)
step.slip("The tanh is missing. Without it, the two matrices amount to a single one.", "tanh(", "(")
step.slip(
    "The gradient cannot reach every weight. Compute with your operations on nodes, and not with their .value.",
    "matmul(h,",
    "matmul(Node(h.value),",
)


def try_mean(mean_loss: Function, arrays: dict, contexts: np.ndarray, targets: np.ndarray) -> Observations:
    weights = {name: Node(np.array(array)) for name, array in arrays.items()}
    yield "batch_size=2", mean_loss(weights, contexts, targets, 2)


step = exercise(lambda rng, size: (_weights(rng), _ids(rng, size + 1, 2), _ids(rng, size + 1)), trial=try_mean)(
    autodiff.mean_loss
)
step.slip(
    "That is the mean of the batches' means, in which a short last batch counts for too much. Weigh each by its size.",
    "len(targets[batch])",
    "len(targets) / math.ceil(len(targets) / batch_size)",
)
step.slip("The last batch is shorter than the others. Count its real size.", "len(targets[batch])", "batch_size")


def try_adamw(AdamW: Function, value: np.ndarray, gradients: list) -> Observations:
    weight = Node(value)
    optimizer = AdamW([weight], weight_decay=0.5)
    for number, gradient in enumerate(gradients, 1):
        weight.grad = gradient
        optimizer.step(0.1)
        yield f"after step {number}", weight.value.copy()


step = exercise(lambda rng, size: (_array(rng, 2), list(_array(rng, size, 2))), trial=try_adamw)(autodiff.AdamW)
step.slip(
    "The running means start at 0, so at first they are too small. Divide each by 1 - beta ** steps.",
    "**self.steps",
    "**math.inf",
)
step.slip("The steps are not counted, so the correction stays that of the first.", "self.steps += 1", "self.steps = 1")
step.slip("The weight decay is missing.", "rate * self.weight_decay", "0")
step.slip("The weight decay is multiplied by the rate too.", "rate * self.weight_decay", "self.weight_decay")

step = exercise(lambda rng, size: (list(_array(rng, size, 2) + 0.25), rng.choice([1.0, 3.0])))(autodiff.clip_norm)
step.slip("A short gradient must be left as it is.", "norm <= max_norm", "False")
step.slip(
    "You clip each array alone, which turns the gradient. Take one norm over them all.",
    "(max_norm / norm)",
    "min(1, max_norm / np.linalg.norm(gradient))",
)

step = exercise(lambda rng, size: (rng.randrange(4 * size), 4 * size, rng.randint(0, size), 0.5))(autodiff.cosine_rate)
step.slip("Your first step has a rate of 0, and is wasted. The warm-up uses step + 1.", "(step + 1)", "step")
step.slip(
    "The descent starts when the warm-up ends, so count the progress from there.",
    "(step - warmup) / (steps - warmup)",
    "step / steps",
)


def try_fit(fit: Function, arrays: dict, contexts: np.ndarray, targets: np.ndarray, steps: int) -> Observations:
    weights = {name: Node(np.array(array)) for name, array in arrays.items()}
    yield "losses", fit(weights, [(contexts, targets)] * steps, 0.1)
    yield "c", weights["c"].value


def _training(rng: random.Random, size: int) -> Arguments:
    return _weights(rng), _ids(rng, 3, 2), _ids(rng, 3), [2, 3, 4, 6, 10, 20][size - 1]


step = exercise(_training, trial=try_fit, cases_of_each_size=3)(autodiff.fit)
step.slip("clip_norm returns new arrays. Put them back in the nodes' .grad.", "node.grad = gradient", "pass")
step.slip(
    "Make the optimiser once, before the loop. A new one has forgotten its running means.",
    "optimizer.step(",
    "AdamW(nodes, 0.01).step(",
)
step.slip(
    "The rate stays at its peak. Take each step's from cosine_rate.",
    "cosine_rate(step, len(batches), len(batches) // 10, peak)",
    "peak",
)


def try_writing(write_ids: Function, arrays: dict, window: list, temperature: float, draws: list) -> Observations:
    weights = {name: Node(np.array(array)) for name, array in arrays.items()}
    yield "result", write_ids(weights, window, temperature, draws)


def _writing(rng: random.Random, size: int) -> Arguments:
    return _weights(rng), _ids(rng, 2).tolist(), rng.choice([0.5, 2.0]), rng.choices([0.13, 0.41, 0.62, 0.87], k=size)


step = exercise(_writing, trial=try_writing)(autodiff.write_ids)
step.slip("The window does not move. Drop its first id, and add the new one.", "window = [*window[1:], token]", "pass")
step.slip("Divide the logits by the temperature.", " / temperature", "")
