"""Photos to a model file: pairs, SVM, calibration and ONNX export."""
