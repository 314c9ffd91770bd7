"""The node tests whose recorded answers pixelops does not give, and why. The tests hold them to what it does."""

CLASSICAL = "The ai.onnx.ml domain (trees, encoders) is not supported."
TRAINING = "The optimisers of ai.onnx.preview.training are not supported: pixelops does not train."

REFUSED = {
    "adagrad": TRAINING,
    "adagrad_multiple": TRAINING,
    "adam": TRAINING,
    "adam_multiple": TRAINING,
    "ai_onnx_ml_array_feature_extractor": CLASSICAL,
    "ai_onnx_ml_binarizer": CLASSICAL,
    "ai_onnx_ml_label_encoder_string_int": CLASSICAL,
    "ai_onnx_ml_label_encoder_string_int_no_default": CLASSICAL,
    "ai_onnx_ml_label_encoder_tensor_mapping": CLASSICAL,
    "ai_onnx_ml_label_encoder_tensor_value_only_mapping": CLASSICAL,
    "ai_onnx_ml_tree_ensemble_set_membership": CLASSICAL,
    "ai_onnx_ml_tree_ensemble_single_tree": CLASSICAL,
    "momentum": TRAINING,
    "momentum_multiple": TRAINING,
    "nesterov_momentum": TRAINING,
}

# The recorded answer is not the only one that the graph allows. These are held to another implementation's.
DISPUTED = {
    # ONNX does not say whether count_include_pad counts the overhang that ceil_mode adds. Its test does.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "onnxruntime",
    # These spell out log(sum(exp(x))), whose sum rounds to 1 in the graph's own type, but record LogSoftmax's answer.
    **{
        f"logsoftmax_small_log_probability_{dtype}_axis_{axis}_expanded{version}": "onnx.reference"
        for dtype in ("float16", "float32", "float64")
        for axis in (0, 1, -1)
        for version in ("", "_ver18")
    },
}

# The recorded answer rounds to float16 inside Softmax, and the tolerance is less than two steps of float16.
WIDER_RTOL = {"attention_4d_causal_fp16_expanded": 2e-3}
