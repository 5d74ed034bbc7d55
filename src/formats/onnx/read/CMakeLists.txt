pippin_folder(USES formats/onnx)
