"""The pages of the C++ reference, and which headers each of their sections shows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Page:
    """A section lists headers by their path in include/flopwise, without `.hpp`.

    `folder/*` takes the headers of that folder which no section lists. `:Name` takes one name away from its header.
    """

    file: str
    title: str
    about: str
    sections: dict[str, str]
    includes: str = ""  # The headers to recommend for what they reach, where flopwise.hpp does not.


PAGES = [
    Page(
        "models",
        "Models",
        "Writing a model, and asking what it costs.",
        {
            "Counting a model": "model/counting model/run model/peak_memory model/liveness",
            "Applying layers": "model/handle model/call model/sequential model/operators",
            "Scopes and shared weights": "model/scope model/share model/recording",
        },
    ),
    Page(
        "core",
        "Core types",
        "Costs, exact counts, shapes, element types and errors.",
        {
            "Costs and counts": ":BasicCost core/cost core/count core/statistics",
            "Shapes and sizes": ":Shape core/shape core/extents core/tensor_spec core/dim",
            "Types of elements": "core/element_type",
            "Errors": "core/error core/result core/fault",
            "Other types": "core/*",
        },
    ),
    Page(
        "ops-layers",
        "Ops: linear layers and normalization",
        "Matrix products, embeddings, normalization, losses and quantization.",
        {
            "Products": "ops/matmul ops/einsum :Embedding",
            "Normalization": "ops/normalization",
            "Losses": "ops/loss",
            "Quantizing": "ops/quantize",
        },
    ),
    Page(
        "ops-spatial",
        "Ops: convolution, pooling and resizing",
        "Ops on images, volumes and signals.",
        {
            "Convolution": "ops/conv ops/deform_conv",
            "Pools": ":Pool :AdaptivePool :GlobalPool ops/pooling",
            "Padding and layouts": ":Padding ops/window ops/layout",
            "Resizing and sampling": "ops/resize ops/sampling ops/patches",
        },
    ),
    Page(
        "ops-functions",
        "Ops: activations, arithmetic and reductions",
        "Functions of elements, reductions, softmax and Fourier transforms.",
        {
            "Functions of one tensor": "ops/pointwise :Unary",
            "Functions of several tensors": "ops/elementwise ops/functions",
            "Reductions": "ops/reduction ops/running ops/axes",
            "Fourier transforms": "ops/fourier ops/stft",
        },
    ),
    Page(
        "ops-tensors",
        "Ops: shapes and indices",
        "Ops that view, move, select or create elements.",
        {
            "Reshaping": "ops/reshape ops/rearrange",
            "Joining, splitting and padding": "ops/join ops/slice",
            "Using indices": "ops/indexing",
            "Sources and other ops": "ops/source ops/*",
        },
    ),
    Page(
        "ops-sequences",
        "Ops: attention, recurrence and scans",
        "The layers of transformers, recurrent networks and state-space models.",
        {
            "Transformer layers": "model/transformer_layers model/latent_attention",
            "Attention and experts": "ops/attention ops/embedding ops/sequence_cache ops/experts",
            "Recurrent layers and streams": "model/recurrent_layers ops/recurrent",
            "Scans": "model/scan_layers ops/selective_scan ops/linear_attention ops/causal_conv",
        },
    ),
    Page("ops-typed", "Ops as types", "A model spelled as one type, for `cost_v`.", {"Types": "ops/typed :Repeat"}),
    Page(
        "zoo",
        "The zoo",
        "Ready networks. Each is a function of its sizes that returns a model.",
        {
            "Vision models": "zoo/*",
            "Language models": "zoo/bert zoo/gpt2 zoo/llama zoo/mamba",
            "Any stack of blocks": "zoo/stack :StackOptions zoo/stack/*",
        },
    ),
    Page(
        "graphs",
        "Graphs",
        "Every node of a model, to read, transform or build.",
        {
            "Reading a graph": "model/trace :BasicGraph :Graph :Node model/graph model/node model/any_op ops/builtin",
            "Transforming a graph": "model/fuse model/retype model/block_types model/ggml_types model/tensor_parallel",
            "Other tools' numbers": "conventions/*",
            "Building a graph": "model/graph_builder model/*",
        },
    ),
    Page(
        "memory",
        "Memory and arenas",
        "The activations that are alive at each node, and their offsets in one block of memory.",
        {
            "Profiles": "model/memory_profile",
            "Arenas": "model/model_arena model/graph_arena model/block_arena model/arena_block model/arena_needs",
        },
        "model/arena",
    ),
    Page(
        "search",
        "Search",
        "Budgets, measures, remembered blocks and Pareto fronts.",
        {
            "Budgets and fronts": "search/budget search/knob search/pareto",
            "Assessing a model": "model/assess model/measures model/measured_op",
            "Ready measures": "search/precision search/energy search/pruned search/block_times",
            "Remembered blocks": "search/keyed search/block_memo search/*",
        },
        "search",
    ),
    Page(
        "symbolic",
        "Formulas",
        "A model's cost in symbolic sizes, with its derivatives.",
        {
            "Making formulas": "symbolic/formula symbolic/expr",
            "Values and derivatives": "symbolic/evaluate symbolic/evaluate_real symbolic/gradient",
            "Bindings and text": "symbolic/*",
        },
    ),
    Page(
        "training",
        "Training",
        "The backward pass, and a whole training step with its memory.",
        {"A training step": "training/step training/options training/*", "The backward pass": "model/backward"},
    ),
    Page(
        "latency",
        "Time",
        "Devices, predicted and measured time, and fitting a device to timings.",
        {
            "Predicting": "latency/predict latency/latency latency/time_on",
            "Devices": ":Device latency/device latency/gpu/* import/device",
            "Measuring": "eigen/timing eigen/engine/* eigen/calibrate eigen/calibration/* latency/utilisation",
            "Fitting to timings": "eigen/fit latency/*",
        },
    ),
    Page(
        "reports",
        "Reports",
        "Tables, JSON, comparisons, sweeps and plots.",
        {
            "Reports on a graph": "report/report report/options report/fit",
            "Comparisons and sweeps": "report/diff report/compare report/comparison report/sweep report/sweep_report",
            "Times and plots": "report/latency_report report/*",
        },
    ),
    Page(
        "import",
        "Importing",
        "Model files, published language models and LibTorch modules as graphs.",
        {
            "Any model file": "import import/options import/io/*",
            "One format": "import/onnx import/tensorflow import/keras import/tflite import/tflite/* import/*",
            "Published language models": "import/hub import/config import/model_config",
            "Formulas of a file": "import/formula import/formula/*",
            "Your own ONNX ops": "import/onnx/* import/lower/*",
        },
        "import import/formula import/config",
    ),
    Page("export", "Exporting", "Writing a graph as ONNX.", {"ONNX": "export export/*"}),
    Page(
        "eigen",
        "Running and checking on Eigen",
        "Validating the counts, executing a graph, and checking code of your own.",
        {
            "Validating": "eigen/validate eigen/validation",
            "Checking your code": "eigen/check_code eigen/code_check eigen/regions eigen/shapes",
            "Scalars that count": "eigen/counted eigen/tracked",
            "Executing": "eigen/executor eigen/nd_array eigen/*",
        },
    ),
    Page(
        "own-ops",
        "Writing an op",
        "What the rules and the kernel of an op of your own work with.",
        {
            "Rules": ":Op core/op :Work core/checker symbolic/checker core/ledgers model/backward/*",
            "Kernels": "eigen/kernel eigen/cursor eigen/contract",
            "Sizes inside the library's ops": ":window_of :WindowAxis :channel_axis :spatial_axis :ConvChannels "
            ":EinsumPlan :AttentionSizes :RecurrentSizes :SelectiveScanSizes :LinearAttentionSizes",
        },
    ),
]
