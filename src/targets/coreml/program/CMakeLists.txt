pippin_folder(USES formats/coreml/program/read formats/coreml/program/write targets/coreml targets/neural_engine)
