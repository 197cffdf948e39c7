# CB_SPARE_CORE_FOLDER
# After each probe, configure removes any dump named core. In the source tree that name is a
# folder of ours, so rm is never given it.
AC_DEFUN([CB_SPARE_CORE_FOLDER],
[rm() {
    for cb_argument; do
        shift
        test "$cb_argument" = core || set -- "$[]@" "$cb_argument"
    done
    command rm "$[]@"
}])
