pippin_room(USES formats/caffe2)
