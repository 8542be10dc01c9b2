//! The covariance matrix of the records, as far as its product with one vector shows it.

use crate::spec::block::Block;
use crate::spec::layout::Layout;
use crate::spec::products::{add_image, Effect};
use crate::spec::Model;
use proflik_model::{watch, Result};

/// V times a `vector` over the observations, for each of the `points` in turn.
pub fn covariance_products(model: &Model, points: &[f64], vector: &[f64]) -> Result<Vec<f64>> {
    let (blocks, parameters) = (Block::all(model, None)?, model.parameters());
    let layout = Layout::of(model, 0)?;
    let mut effects = Vec::from_iter(blocks.iter().map(|block| Effect::new(block, &layout)));
    let mut products = Vec::new();
    for x in points.chunks(parameters.count()) {
        watch::checkpoint()?;
        let (point, mut image) = (parameters.to_point(x), vec![0.0; vector.len()]);
        for ((effect, block), placed) in effects.iter_mut().zip(&blocks).zip(&parameters.blocks) {
            effect.kernel = block.kernel.at(&point[placed.kernel_entries()], false);
        }
        add_image(&effects, &Vec::from_iter(parameters.covariances(&point)), vector, &mut image);
        products.extend(image);
    }
    Ok(products)
}
