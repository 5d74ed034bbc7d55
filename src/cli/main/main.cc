#include "cli/cli.h"

int main(int argc, char** argv) { return pippin::cli::main(argc, argv); }
