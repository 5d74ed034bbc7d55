pippin_folder(USES compression/rounding verification/judge)
