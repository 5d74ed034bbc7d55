pippin_folder(USES formats/coreml/classical formats/coreml/formulas)
