# CRAN allows two cores, and data.table would take half of the machine's.
data.table::setDTthreads(1L)
