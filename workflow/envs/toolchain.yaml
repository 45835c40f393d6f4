# conda-forge packages. Each set gets a folder of its own in the user's cache, on first use.
gcc:
  - gcc_impl_linux-aarch64 ==15.2.0
  - gxx_impl_linux-aarch64 ==15.2.0
  - binutils_impl_linux-aarch64 ==2.45.1
  - sysroot_linux-aarch64 ==2.28 # Fugaku's glibc
qemu:
  - qemu-execve-aarch64 ==10.2.2
llvm:
  - llvm-tools ==22.1.0
clang:
  - clang-22 ==22.1.0
