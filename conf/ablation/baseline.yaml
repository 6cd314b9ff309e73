# Changes nothing. An ablation has no package header: it is applied last, over the command line.
{}
