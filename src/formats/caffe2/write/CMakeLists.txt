pippin_folder(USES formats/caffe2)
