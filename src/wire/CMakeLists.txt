pippin_folder(HOT USES base LIBRARIES protozero utfcpp)
