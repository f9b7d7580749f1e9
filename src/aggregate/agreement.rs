//! How many of a task's answers equal its result, apart from case and spacing.

use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};
use crate::text::spelling::without_case_and_spacing;

/// Case and spacing do not change this count for ASCII, so it quickly rules out most other answers.
/// It wraps around at 256, which lets one instruction count many bytes.
fn visible_bytes(text: &str) -> u8 {
    text.bytes().fold(0, |count, byte| count.wrapping_add(u8::from(byte > b' ')))
}

/// One count for each task. An empty answer agrees with an empty result only if `counts_blanks`.
pub fn count_agreeing(
    pool: &Pool,
    answers: Texts,
    groups: &Groups,
    results: Texts,
    counts_blanks: bool,
) -> Result<Vec<i64>> {
    require(answers.len() == groups.row_count() && results.len() == groups.len(), "equal columns")?;
    let parts = pool.map(ranges(groups.len(), 1024), |tasks| {
        let (mut result, mut answer) = (String::new(), String::new());
        let count = |task: usize| {
            without_case_and_spacing(results.get(task), &mut result);
            let length = visible_bytes(&result);
            let agreeing = groups.rows(task).iter().filter(|&&row| {
                let text = answers.get(row as usize);
                if text == results.get(task) {
                    return counts_blanks || !result.is_empty();
                }
                if text.is_ascii() && visible_bytes(text) != length {
                    return false;
                }
                without_case_and_spacing(text, &mut answer);
                answer == result && (counts_blanks || !answer.is_empty())
            });
            agreeing.count() as i64
        };
        Ok(tasks.map(count).collect::<Vec<_>>())
    })?;
    Ok(parts.concat())
}
