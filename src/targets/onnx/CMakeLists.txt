pippin_room(USES formats/onnx/write targets)
