"""siamfc bench, with the benchmarks of every module."""

from siamfc.cli import bench, bench_masks, bench_reid

app = bench.app
app.add_typer(bench_masks.app)
app.add_typer(bench_reid.app)
