AC_INIT([clustrix], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_SRCDIR([lib/format/record.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([disable-static pic-only])

m4_ifndef([PKG_PROG_PKG_CONFIG],
  [m4_fatal([pkg-config is missing. Install pkg-config (Debian) or pkgconf (RPM).])])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR
AS_IF([test -z "$PKG_CONFIG"],
  [AC_MSG_ERROR([pkg-config is missing. Install pkg-config (Debian) or pkgconf (RPM).])])
PKG_CHECK_MODULES([SODIUM], [libsodium >= 1.0.16], [],
  [AC_MSG_ERROR([libsodium 1.0.16 or later is missing. Install libsodium-dev (Debian) or libsodium-devel (RPM).])])
PKG_CHECK_MODULES([CJSON], [libcjson >= 1.7.13], [],
  [AC_MSG_ERROR([cJSON 1.7.13 or later is missing. Install libcjson-dev (Debian) or cjson-devel (RPM).])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no
  AC_MSG_WARN([cmocka is missing, so "make check" will refuse to run. Install libcmocka-dev (Debian) or libcmocka-devel (RPM).])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([plugin],
  [AS_HELP_STRING([--disable-plugin], [build only the library and the command, without Slurm's headers])],
  [], [enable_plugin=yes])
AC_ARG_WITH([slurm],
  [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm is installed, if not in the compiler's search path])],
  [SLURM_CPPFLAGS="-isystem $withval/include"
   for dir in "$withval/lib64" "$withval/lib"; do
     test -e "$dir/libslurm.so" && SLURM_LIBS="-L$dir -Wl,-rpath,$dir"
   done])
AS_IF([test "$enable_plugin" != no], [
  saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $SLURM_CPPFLAGS" LIBS="$LIBS $SLURM_LIBS"
  AC_CHECK_HEADER([slurm/spank.h], [],
    [AC_MSG_ERROR([Slurm's headers are missing. Install libslurm-dev (Debian) or slurm-devel (RPM), pass --with-slurm=PREFIX, or pass --disable-plugin.])])
  AC_CHECK_LIB([slurm], [slurm_init], [SLURM_LIBS="$SLURM_LIBS -lslurm"],
    [AC_MSG_ERROR([libslurm is missing. Install libslurm-dev (Debian) or slurm-devel (RPM), pass --with-slurm=PREFIX, or pass --disable-plugin.])])
  CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS])
AC_SUBST([SLURM_CPPFLAGS])
AC_SUBST([SLURM_LIBS])
AM_CONDITIONAL([PLUGIN], [test "$enable_plugin" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile lib/clustrix.pc])
AC_OUTPUT
