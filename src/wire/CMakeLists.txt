pippin_room(HOT USES base LIBRARIES protozero utfcpp)
