pippin_room(USES formats/caffe2/write targets)
