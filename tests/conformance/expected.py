"""The node tests that pixelops does not run, or not in shaders alone, and why. The tests hold both lists exact."""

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

NOT_STRICT: dict[str, str] = {}
