// A qemu plug-in that counts instructions. On each getppid call it writes the count to the file
// that INSTRUCTION_COUNT names. Debian ships no header, so qemu's functions are declared here.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { GETPPID = 173, NO_REGISTERS = 0 };
size_t qemu_plugin_tb_n_insns(void *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void *callback, int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void *callback);

int qemu_plugin_version = 1;  // as in qemu 7.2, from Debian 12
static uint64_t count;
static int file;

static void executed(unsigned cpu, void *instructions) {
    __atomic_fetch_add(&count, (uintptr_t)instructions, __ATOMIC_RELAXED);
}

static void translated(uint64_t id, void *block) {
    void *instructions = (void *)qemu_plugin_tb_n_insns(block);
    qemu_plugin_register_vcpu_tb_exec_cb(block, executed, NO_REGISTERS, instructions);
}

static void called(uint64_t id, unsigned cpu, int64_t number) {
    if (number == GETPPID && pwrite(file, &count, sizeof count, 0) < 0) abort();
}

int qemu_plugin_install(uint64_t id, void *info, int argc, char **argv) {
    file = open(getenv("INSTRUCTION_COUNT"), O_WRONLY | O_CREAT, 0600);
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return file < 0;
}
