"""A PWARX model as C99 source that needs no library."""

import re
from collections.abc import Iterator

from proxfuse import Array

from ..summary import weighted_sum
from .realisation import Realisation

_SOURCE = """\
/* A piecewise-affine ARX model, exported by proxfuse.
 * Sample time: {dt}
 * u: {inputs}
 * y: {outputs}
 * x: {states}
 */

typedef struct {{ double x[{size}]; }} {name}_state;

/* Start as if the inputs and outputs had always had these values. */
void {name}_init({name}_state *state, const double *u, const double *y)
{{
    double *x = state->x;
    (void)x; (void)u; (void)y;
{init}
}}

/* Write y[t] for the inputs u[t], and leave the state as it is. */
void {name}_output(const {name}_state *state, const double *u, double *y)
{{
    const double *x = state->x;
    (void)x; (void)u;
{output}
}}

/* Go on to t + 1, with the model's y[t] for a simulation or the measured one for a prediction. */
void {name}_advance({name}_state *state, const double *u, const double *y)
{{
    double *x = state->x;
    (void)x; (void)u; (void)y;
{advance}
}}
"""


def c_source(system: Realisation, name: str, dt: float | None) -> str:
    """Return a state type and three functions, whose names start with ``name``."""
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError(f"name must be a C identifier, such as 'plant', not {name!r}.")
    parts = {"x": system.terms, "u": system.inputs, "y": system.outputs}
    x, u, y = ([f"{key}[{i}]" for i in range(len(part))] for key, part in parts.items())
    steps = {
        "init": [f"{x[i]} = {(y + u)[signal]};" for i, (signal, _) in enumerate(system.terms)],
        "output": list(_output(system, [*x, *u, ""])),
        # An entry's source comes before it in the state, so the last entry is written first.
        "advance": [f"{x[i]} = {(x + u + y)[source]};" for i, source in enumerate(system.sources)][
            ::-1
        ],
    }
    names = {"inputs": system.inputs, "outputs": system.outputs, "states": system.states}
    return _SOURCE.format(
        name=name,
        dt=dt or "not recorded",
        size=max(len(x), 1),
        **{key: "\n".join(f"    {line}" for line in lines) for key, lines in steps.items()},
        # No character that could end the comment gets into it.
        **{
            key: re.sub(r"[^\w ,.\[\]-]", "_", ", ".join(v), flags=re.ASCII)
            for key, v in names.items()
        },
    )


def _output(system: Realisation, names: list[str]) -> Iterator[str]:
    def affine(row: Array) -> str:
        return weighted_sum(row, names, "{!r} * {}")

    model = system.dynamics
    if len(model.scores):
        yield f"double score, best = {affine(model.scores[0])};"
    elif len(model.gates):
        yield "double hinge;"
    yield from (f"y[{i}] = {affine(row)};" for i, row in enumerate(model.laws[0]))
    for score, law in zip(model.scores[1:], model.laws[1:], strict=True):
        yield from (f"score = {affine(score)};", "if (score > best) {", "    best = score;")
        yield from (f"    y[{i}] = {affine(row)};" for i, row in enumerate(law))
        yield "}"
    for gate, gains in zip(model.gates, model.gains.tolist(), strict=True):
        yield from (f"hinge = {affine(gate)};", "if (hinge > 0) {")
        yield from (f"    y[{i}] += {gain!r} * hinge;" for i, gain in enumerate(gains))
        yield "}"
