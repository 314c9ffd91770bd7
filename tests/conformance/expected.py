"""The node tests whose recorded answers pixelops does not give, and why. The tests hold them to what it does."""

CLASSICAL = "The ai.onnx.ml domain (trees, encoders) is not supported."
TRAINING = "The optimisers of ai.onnx.preview.training are not supported: pixelops does not train."
OVERHANG = "The test counts the overhang of a dilated window, onnxruntime does not, and ONNX's text is silent."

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
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": OVERHANG,
    "momentum": TRAINING,
    "momentum_multiple": TRAINING,
    "nesterov_momentum": TRAINING,
}

# The recorded answer rounds to float16 at each step inside Softmax, and is 8.7e-4 from the float64 result. Rounding
# only Softmax's output, as the graph says, comes nearer (6.9e-4) but on the other side, 1.2e-3 from the record.
WIDER_RTOL = {"attention_4d_causal_fp16_expanded": 2e-3}
