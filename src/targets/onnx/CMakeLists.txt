pippin_folder(USES formats/onnx/write targets)
