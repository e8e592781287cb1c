import torch

from wast.bench import networks, tables


def test_large_shapes_train_at_batch_one_on_a_cpu():
    cases = list(networks.cases("wast", ["taxibj", "human"], torch.device("cpu"), 1))
    batches = {(case.shape[-1], case.training, case.batch) for case in cases}
    assert batches == {(side, t, b) for side in (32, 256) for t in (0, 1) for b in (1, 16)} - {
        (256, True, 16)
    }


def test_a_measured_case_fills_a_row_of_the_table():
    row = networks.measure(networks.Case("wast", (2, 1, 8, 8), False, 1, "float32", "cpu", 1))
    heading, line = tables.markdown([tables.network_cells(row)])
    assert "| Stock | Tuned | Gain | Floor |" in heading
    assert line.startswith("| 2×1×8×8 | inference | 1 | float32 |")
    assert f"| {row['stock_seconds'] / row['tuned_seconds']:.1f}× |" in line
