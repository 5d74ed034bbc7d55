pippin_folder(USES formats/caffe2/write targets)
