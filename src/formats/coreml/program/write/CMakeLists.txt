pippin_folder(USES ops formats/coreml/program)
