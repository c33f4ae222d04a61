# rpmbuild -ta clustrix-VERSION.tar.gz

# Slurm loads a plugin only if it was built for the same release.
%global slurm_number %(sed -n 's/^#define SLURM_VERSION_NUMBER *//p' %{_includedir}/slurm/slurm_version.h 2>/dev/null | grep . || echo 0)
%define slurm_release() %(printf '%%d.%%02d' $((%{slurm_number} / 65536)) $((%{slurm_number} / 256 %% 256 + %1)))

Name:           clustrix
Version:        0.1.0
Release:        1%{?dist}
Summary:        Submit, wait for, verify and explain Slurm jobs
# The project has no licence yet.
License:        NOASSERTION
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc make minisign pkgconfig slurm-devel
BuildRequires:  pkgconfig(cmocka) pkgconfig(libcjson) >= 1.7.13 pkgconfig(libsodium) >= 1.0.16
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description
With "sbatch --clustrix", a job is warned before its time limit, is requeued,
resumes from its newest checkpoint, and leaves a signed record of how it ended.
This package has the clustrix command and the manual.

%package spank
Summary:        Slurm plugin that resumes interrupted jobs and signs their results
Requires:       slurm >= %{slurm_release 0}
Requires:       slurm < %{slurm_release 1}

%description spank
The SPANK plugin and its two helper programs. Install it on compute nodes and
wherever sbatch runs. It fits one Slurm release.

%package libs
Summary:        Library to submit, wait for and verify Slurm jobs

%description libs
The shared library, which works with any Slurm release.

%package devel
Summary:        Header and pkg-config file for libclustrix
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
clustrix.h, the pkg-config file and examples.

%prep
%setup -q

%build
%configure
%make_build CLI_RPATH=

%check
%make_build check

%install
%make_install CLI_RPATH=
find %{buildroot} -name '*.la' -delete
mkdir -p %{buildroot}%{_sysconfdir}/slurm/plugstack.conf.d
echo "optional %{_libdir}/slurm/spank_clustrix.so" \
    >%{buildroot}%{_sysconfdir}/slurm/plugstack.conf.d/clustrix.conf
{
    echo %{_bindir}/clustrix
    echo %{_datadir}/bash-completion
    find %{buildroot} -type f -path '*%{_mandir}/man[1357]/*' -printf '/%%P*\n'
} >command.files

%post libs -p /sbin/ldconfig
%postun libs -p /sbin/ldconfig

%files -f command.files
%doc CHANGELOG.md README.md docs

%files spank
%{_libdir}/slurm/spank_clustrix.so
%{_libexecdir}/clustrix
%{_mandir}/man8/*
%config(noreplace) %{_sysconfdir}/slurm/plugstack.conf.d/clustrix.conf

%files libs
%{_libdir}/libclustrix.so.*

%files devel
%doc examples
%{_includedir}/clustrix.h
%{_libdir}/libclustrix.so
%{_libdir}/pkgconfig/clustrix.pc
