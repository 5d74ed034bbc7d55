pippin_room(USES formats/onnx)
