pippin_room(NUMERIC USES ops LIBRARIES blas)
