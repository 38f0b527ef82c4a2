//! Compiles the table of [`super::syscalls`] to a seccomp program. It is written here because
//! seccompiler cannot notify a supervisor, nor shut out the x32 ABI, through which each call has a
//! second number.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W,
    c_long, sock_filter,
};
use nix::errno::Errno;

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xC000_00B7;
#[cfg(target_arch = "riscv64")]
const AUDIT_ARCH: u32 = 0xC000_00F3;

/// The first call that the table's author has not seen. Newer ones, and x32's, do not exist here.
const FIRST_UNKNOWN: u32 = 470;

/// Few enough rules for one jump to skip.
const GROUP_SIZE: usize = 8;

// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGS: u32 = 16;

/// A test of an argument's low 32 bits, which are all that the kernel reads of an `int`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Test {
    Is(u32, u32),
    IsNot(u32, u32),
    HasAny(u32, u32),
    /// The argument, a mask, and a value that the masked argument does not have.
    MaskedIsNot(u32, u32, u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Refuse(Errno),
    /// Report success, and do nothing.
    Pretend,
    /// Hand the call to the supervisor.
    Notify,
}

/// Acts on a call for which all the tests hold. The first rule that fits decides.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub(super) call: c_long,
    pub(super) tests: Vec<Test>,
    pub(super) action: Action,
}

pub(super) fn compile(rules: &[Rule]) -> Vec<sock_filter> {
    let mut program = vec![
        load(ARCH),
        jump(BPF_JEQ, AUDIT_ARCH, 1, 0),
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
        jump(BPF_JGE, FIRST_UNKNOWN, 0, 1),
        answer(Action::Refuse(Errno::ENOSYS)),
    ];
    // The kernel runs the program for every call number when it installs it. In sorted groups,
    // each of which it can skip at once, that takes a fraction of the steps.
    let mut sorted: Vec<&Rule> = rules.iter().collect();
    sorted.sort_by_key(|rule| rule.call);
    for group in sorted.chunks(GROUP_SIZE) {
        let code: Vec<_> = group.iter().flat_map(|rule| compile_rule(rule)).collect();
        let highest = group.last().map_or(0, |rule| rule.call as u32);
        program.push(jump(BPF_JGT, highest, code.len() as u8, 0));
        program.extend(code);
    }
    program.push(statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW));
    program
}

/// Expects the call's number in the accumulator, and leaves it there.
fn compile_rule(rule: &Rule) -> Vec<sock_filter> {
    // Built from its end, so that each failing test knows how far to jump.
    let mut block = vec![answer(rule.action)];
    if !rule.tests.is_empty() {
        // A failing test lands here, and restores the number for the next rule.
        block.insert(0, load(NUMBER));
    }
    for test in rule.tests.iter().rev() {
        let out = (block.len() - 1) as u8;
        match *test {
            Test::Is(arg, value) => block.extend([jump(BPF_JEQ, value, 0, out), load_arg(arg)]),
            Test::IsNot(arg, value) => block.extend([jump(BPF_JEQ, value, out, 0), load_arg(arg)]),
            Test::HasAny(arg, bits) => block.extend([jump(BPF_JSET, bits, 0, out), load_arg(arg)]),
            Test::MaskedIsNot(arg, mask, value) => block.extend([
                jump(BPF_JEQ, value, out, 0),
                statement(BPF_ALU | BPF_AND | BPF_K, mask),
                load_arg(arg),
            ]),
        }
    }
    block.push(jump(BPF_JEQ, rule.call as u32, 0, block.len() as u8));
    block.reverse();
    block
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(BPF_JMP | test | BPF_K, k) }
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

/// The supported architectures are little-endian, so the low half comes first.
fn load_arg(index: u32) -> sock_filter {
    load(ARGS + 8 * index)
}

fn answer(action: Action) -> sock_filter {
    let result = match action {
        Action::Refuse(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        Action::Pretend => libc::SECCOMP_RET_ERRNO,
        Action::Notify => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(BPF_RET | BPF_K, result)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linux::syscalls;
    use crate::{Profile, Tier};

    #[test]
    fn no_group_is_too_long_for_its_jump() {
        for (tier, abi) in
            [(Tier::Landlock, 3), (Tier::Landlock, 10), (Tier::Namespaces, 3), (Tier::Namespaces, 10)]
        {
            let longest = syscalls::rules(&Profile::new(tier, "", ""), abi, None)
                .iter()
                .map(|rule| compile_rule(rule).len())
                .max()
                .unwrap();
            assert!(longest * GROUP_SIZE <= usize::from(u8::MAX));
        }
    }
}
